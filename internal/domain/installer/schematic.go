package installer

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"cleanslate.dev/cleanslate/internal/domain/wait"
)

// Customization is what a template adds to an image. A list that is nil is not declared, and the machine keeps its
// own; one that is empty means none.
type Customization struct {
	Extensions, KernelArgs *[]string
}

// Declared tells whether the template says anything of the image.
func (c Customization) Declared() bool { return c.Extensions != nil || c.KernelArgs != nil }

// Key differs between customizations that make different images. It goes into a stored digest.
func (c Customization) Key() string {
	var key string

	if c.Extensions != nil {
		key += fmt.Sprintf("extensions %q", asSet(*c.Extensions))
	}

	if c.KernelArgs != nil {
		key += fmt.Sprintf("arguments %q", *c.KernelArgs)
	}

	return key
}

func asSet(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

// schematic has those of the factory's fields that go into an installer.
type schematic struct {
	// Overlay makes a single-board computer boot.
	Overlay       yaml.Node `yaml:"overlay,omitempty"`
	Customization struct {
		EmbeddedConfiguration string   `yaml:"embeddedMachineConfiguration,omitempty"`
		KernelArgs            []string `yaml:"extraKernelArgs,omitempty"`
		Extensions            struct {
			Official []string `yaml:"officialExtensions,omitempty"`
		} `yaml:"systemExtensions,omitempty"`
	} `yaml:"customization"`
}

// order returns the machine's own schematic with the declared lists in it, or nil if that is what the machine runs.
func (c Customization) order(running Installation) ([]byte, error) {
	var own schematic

	known := running.SchematicText != "" && yaml.Unmarshal([]byte(running.SchematicText), &own) == nil

	switch {
	case running.Schematic != "" && !c.Declared():
		return nil, nil
	case running.Schematic == "" && running.SecureBoot:
		return nil, &Obstacle{
			Reason:   "it has Secure Boot and an image that no Image Factory signed, so it would not start another",
			Remedies: []*wait.Remedy{wait.Advise("name an installer that is signed with its keys as machine.install.image in a patch, and sync again")},
		}
	case !known && len(running.Extensions) > 0 && c.Extensions == nil:
		return nil, &Obstacle{
			Reason:   "another installer would take away its extensions, of which it has no schematic: " + strings.Join(running.Extensions, ", "),
			Remedies: []*wait.Remedy{wait.Advise("declare systemExtensions ([] for none) and sync again"), wait.Advise(orPatch)},
		}
	}

	content := &own.Customization
	same := known || (running.Schematic == "" && len(running.Extensions) == 0)

	if c.Extensions != nil {
		same = same && slices.Equal(asSet(*c.Extensions), asSet(content.Extensions.Official))
		content.Extensions.Official = asSet(*c.Extensions)
	}

	if c.KernelArgs != nil {
		same = same && slices.Equal(*c.KernelArgs, content.KernelArgs)
		content.KernelArgs = *c.KernelArgs
	}

	if same {
		return nil, nil
	}

	return yaml.Marshal(own)
}
