package ec2

import (
	"io"
	"net/http"

	sdk "github.com/aws/aws-sdk-go-v2/service/ec2"
)

// plainBodies hides the WriteTo of the SDK's request bodies. The SDK closes a body as soon as the reply begins, and from then on
// its WriteTo fails. If net/http has yet to look for the body's end, it takes that for a failed write and cuts the reply off.
type plainBodies struct{ sdk.HTTPClient }

func (c plainBodies) Do(request *http.Request) (*http.Response, error) {
	if request.Body != nil {
		request.Body = struct{ io.ReadCloser }{request.Body}
	}

	return c.HTTPClient.Do(request)
}
