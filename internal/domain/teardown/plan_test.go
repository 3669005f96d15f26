package teardown

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/proto"

	"cleanslate.dev/cleanslate/api/pb"
)

func TestAReportKeepsACopyOfTheRequestWithoutItsPlan(t *testing.T) {
	t.Parallel()

	want := &pb.TeardownRequestSpec{RequestedBy: "admin", PlanDigest: "ab12", Confirmed: &pb.TeardownRequestSpec_Confirmation{OwnedDisks: []string{"m.data.0"}}}
	request := proto.CloneOf(want)
	request.Fixed = &pb.TeardownSpec{Plan: &pb.Plan{}}

	asked := Teardown{Request: request}.Asked()
	assert.True(t, proto.Equal(want, asked), "%v", asked)

	asked.Confirmed.OwnedDisks[0] = "another"

	assert.Equal(t, []string{"m.data.0"}, request.Confirmed.OwnedDisks)
	assert.NotNil(t, request.Fixed)
	assert.Nil(t, Teardown{}.Asked())
}
