package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
)

// filter is the flags that narrow a list.
type filter struct {
	selectors []string
	cluster   string
}

func withFilter(command *cobra.Command) *filter {
	f := &filter{}

	command.Flags().StringArrayVarP(&f.selectors, "selector", "l", nil, "only those whose labels meet this, such as rack=a, rack!=b or !spare")
	command.Flags().StringVar(&f.cluster, "cluster", "", "only those of this cluster")

	return f
}

func (f *filter) isSet() bool { return len(f.selectors) > 0 || f.cluster != "" }

// compile returns the test for something with these labels, in this cluster.
func (f *filter) compile() (func(labels.Set, string) bool, error) {
	selector, err := labels.Parse(strings.Join(f.selectors, ","))
	if err != nil {
		return nil, fmt.Errorf("-l takes a label selector such as rack=a: %w", err)
	}

	return func(set labels.Set, cluster string) bool {
		return selector.Matches(set) && (f.cluster == "" || f.cluster == cluster)
	}, nil
}
