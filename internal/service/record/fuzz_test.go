package record_test

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/service/record"
)

// FuzzExport overwrites a part of an export. The export is made here, since each of the fuzzer's processes has its own key.
func FuzzExport(f *testing.F) {
	signer, keys := load(f, f.TempDir())

	spec, _, err := signer.Sign(fullWipe())
	require.NoError(f, err)

	var file bytes.Buffer

	require.NoError(f, signer.WriteExport(&file, []*pb.WipeRecordSpec{spec, spec}, nil, true, time.Unix(3000, 0)))

	f.Add(uint16(0), uint16(0), []byte("\uFEFF \n"))
	f.Add(uint16(1), uint16(0), []byte(`"record":{"cluster":"d"},`))
	f.Add(uint16(200), uint16(400), []byte(`null}{"summary":{}}`))

	f.Fuzz(func(t *testing.T, at, length uint16, patch []byte) {
		from := int(at) % file.Len()

		verified, err := record.VerifyExport(slices.Concat(file.Bytes()[:from], patch, file.Bytes()[min(from+int(length), file.Len()):]), keys)
		if err != nil {
			return
		}

		require.Equal(t, verified.Summary != nil, len(verified.Records) == 2)

		for _, r := range verified.Records {
			require.True(t, proto.Equal(spec.Record, r), "a record that was not signed verifies: %v", r)
		}
	})
}
