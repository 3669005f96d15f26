package remedy_test

import (
	"strings"
	"testing"

	"github.com/siderolabs/gen/xslices"
	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/encoding/prototext"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/wait"
	"cleanslate.dev/cleanslate/internal/server/remedy"
	"cleanslate.dev/cleanslate/internal/service/connect"
)

func TestEachCommandOfAWayOutBecomesItsCall(t *testing.T) {
	for wayOut, want := range map[string][]string{
		connect.WayOutSilent("c", "m", nil): {
			`add_machine:{}`, `confirm_power:{machine:"m"state:POWER_STATE_STOPPED}`, `confirm_power:{machine:"m"state:POWER_STATE_GONE}`,
			`abandon_machine:{cluster:"c"machine:"m"}`,
		},
		wait.WayOutDisputed("c", "m"):                                                 {`add_machine:{take_over:true}`, `abandon_machine:{cluster:"c"machine:"m"}`},
		wait.WayOutRestored:                                                           {`add_machine:{trust_backup:true}`},
		"cleanslate teardown resume c":                                                {`amend_teardown:{cluster:"c"amendment:{resume:true}}`},
		"cleanslate teardown release c h":                                             {`amend_teardown:{cluster:"c"amendment:{release:"h"}}`},
		"cleanslate teardown resume c --machine m":                                    {`amend_teardown:{cluster:"c"machine:"m"amendment:{resume:true}}`},
		"cleanslate disk write-off a, cleanslate disk write-off b":                    {`write_off_disk:{id:"a"}`, `write_off_disk:{id:"b"}`},
		"cleanslate teardown approve c m; or no":                                      {`plan_teardown:{cluster:"c"machine:"m"}`},
		"give up: cleanslate teardown skip c drain --machine m; or put it back":       {`amend_teardown:{cluster:"c"machine:"m"amendment:{skip:"drain"}}`},
		"cleanslate disk rebind d; to give up on it: cleanslate disk write-off d":     {`rebind_disk:{id:"d"dry_run:true}`, `write_off_disk:{id:"d"}`},
		"to give up: cleanslate machine write-off m":                                  {`write_off_debt:{machine:"m"}`},
		"cleanslate machine add ADDRESS --label K=V; or `cleanslate disk write-off`.": nil,
	} {
		assert.Equal(t, want, xslices.Map(remedy.Of(&pb.Blocker{WayOut: wayOut}), func(r *pb.Remedy) string {
			return strings.ReplaceAll(prototext.MarshalOptions{}.Format(r), " ", "")
		}), wayOut)
	}
}

func TestEachCommandThatAmendsATeardownNamesIt(t *testing.T) {
	named := remedy.Naming(&pb.Blocker{WayOut: "cleanslate teardown skip c drain --machine m; or `cleanslate teardown resume c`, cleanslate teardown approve c m; " +
		"cleanslate teardown abandon c m; cleanslate disk write-off d, cleanslate machine write-off m"}, "t-1")
	remedies := remedy.Of(named)

	assert.Contains(t, named.WayOut, "drain --machine m --teardown t-1; or `cleanslate teardown resume c --teardown t-1`")
	assert.Len(t, remedies, 6)

	for _, r := range remedies {
		assert.Contains(t, prototext.Format(r), `"t-1"`)
	}
}
