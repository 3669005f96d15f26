package auth

import (
	"errors"
	"testing"

	"github.com/cosi-project/runtime/api/v1alpha1"
	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/resource/protobuf"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/domain/wait"
)

func TestAnRPCWithoutARuleIsDeniedEvenToAnAdmin(t *testing.T) {
	assert.ErrorContains(t, permit(&pb.Key{Role: admin}, "/cleanslate.v1.CleanslateService/New"), "no role may call New")
}

func TestAReaderGetsNoHookLogOrQuotedErrorInEitherFormOfASpec(t *testing.T) {
	run, report, binding := resources.NewHookRun("r"), resources.NewTeardownReport("r"), resources.NewDiskBinding("b")

	run.TypedSpec().Value.Step = &pb.Step{Blocker: wait.KubernetesFailed.Because(errors.New(`creating Job j: Invalid value: "hunter2"`)).Try(wait.Advise("stays")).Since(nil)}
	report.TypedSpec().Value.Hooks = []*pb.HookRunSpec{{Name: "stays", Log: []string{"token=hunter2"}}}
	binding.TypedSpec().Value.Declarations = "hunter2"
	binding.TypedSpec().Value.Blocker = wait.DisksNotBound.Because(errors.New("a disk's data stays")).Since(nil)

	report.TypedSpec().Value.Steps = []*pb.NodeStepSpec{{Step: &pb.Step{Blocker: &pb.Blocker{WaitsFor: "what an earlier release stored: hunter2"}}}}

	notification := omni.NewNotification("n")
	notification.TypedSpec().Value.Body = "it waits for a valid configuration: hunter2"
	notification.Metadata().Annotations().Set(AnnotationReaderBody, "the rest stays")

	for _, res := range []resource.Resource{run, report, binding, notification} {
		untyped, err := protobuf.FromResource(res)
		require.NoError(t, err)

		wire, err := untyped.Marshal()
		require.NoError(t, err)

		shown, err := redacted(&v1alpha1.WatchResponse{Event: []*v1alpha1.Event{{Resource: wire, Old: wire}}})
		require.NoError(t, err)

		sent, err := proto.Marshal(shown)
		require.NoError(t, err)

		assert.NotContains(t, string(sent), "hunter2")
		assert.Contains(t, string(sent), "stays")
		assert.Contains(t, wire.Spec.YamlSpec, "hunter2", "the original")
	}
}
