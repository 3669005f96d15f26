package ec2

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"cleanslate.dev/cleanslate/internal/infra/power/remote"
)

var (
	errNoCredentials = errors.New("EC2 needs credentials: give the server a role, AWS_PROFILE or AWS_ACCESS_KEY_ID, or renew them")
	errWrongState    = errors.New("IncorrectInstanceState")

	credentialCodes = []string{"AuthFailure", "ExpiredToken", "InvalidClientTokenId", "RequestExpired", "SignatureDoesNotMatch"}
	plainCode       = regexp.MustCompile(`^[A-Z][A-Za-z0-9.]{1,63}$`)
)

// codeOf is all that is shown of an answer. Its message can quote the signed request, with the session token.
func codeOf(err error) string {
	var api smithy.APIError

	// The SDK makes up UnknownError for an answer that is not EC2's.
	if errors.As(err, &api) && plainCode.MatchString(api.ErrorCode()) && api.ErrorCode() != "UnknownError" {
		return api.ErrorCode()
	}

	return ""
}

// badCredentials tells whether EC2 rejected them, or the call was never sent because they could not be renewed.
func badCredentials(err error) bool {
	var (
		response  *smithyhttp.ResponseError
		garbled   *smithy.DeserializationError
		operation *smithy.OperationError
	)

	// An operation inside the operation is one of STS, SSO or the metadata service.
	if errors.As(err, &operation) && errors.As(operation.Err, &operation) {
		return true
	}

	if errors.As(err, &response) || errors.As(err, &garbled) {
		return slices.Contains(credentialCodes, codeOf(err))
	}

	return remote.Unanswered("EC2", err) == nil
}

func explain(region, action string, err error) error {
	service, code := "EC2 in "+region, codeOf(err)
	_, throttled := retry.DefaultThrottleErrorCodes[code]

	switch {
	case slices.Contains(credentialCodes, code):
		return fmt.Errorf("%s rejects the credentials (%s): renew them, and check the server's clock", service, code)
	case badCredentials(err):
		return errNoCredentials
	case throttled:
		return fmt.Errorf("%s throttles calls (%s)", service, code)
	case code == "UnauthorizedOperation":
		return fmt.Errorf("%s does not permit the call: allow ec2:%s", service, action)
	case code == "OperationNotPermitted":
		return fmt.Errorf("%s refuses %s (%s): lift the instance's stop or termination protection", service, action, code)
	case code == "InvalidInstanceID.NotFound":
		return fmt.Errorf("%s knows no such instance: check the provider ID and the account", service)
	case code == errWrongState.Error():
		return fmt.Errorf("%s refuses %s (%w)", service, action, errWrongState)
	case code != "":
		return fmt.Errorf("%s fails %s (%s)", service, action, code)
	}

	if cause := remote.Unanswered(service, err); cause != nil {
		return cause
	}

	return fmt.Errorf("the answer of %s is not one of EC2: check AWS_ENDPOINT_URL and any proxy", service)
}
