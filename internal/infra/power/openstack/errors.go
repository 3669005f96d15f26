package openstack

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/gophercloud/gophercloud/v2"

	"cleanslate.dev/cleanslate/internal/infra/power/remote"
)

// statusOf is all that is shown of an answer. A proxy's error page can quote the request, with the token.
func statusOf(err error) int {
	response, _ := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err)

	return response.Actual
}

// noSuchServer tells Nova's word on this server from the 404 of a wrong path, of a proxy or for some other item.
func noSuchServer(err error, uuid string) bool {
	response, _ := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err)

	var body struct {
		ItemNotFound struct {
			Message string `json:"message"`
		} `json:"itemNotFound"`
	}

	return response.Actual == http.StatusNotFound && json.Unmarshal(response.Body, &body) == nil &&
		strings.Contains(body.ItemNotFound.Message, uuid)
}

// call makes one call, and returns an error that is fit to show.
func (r *region) call(ctx context.Context, what string, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()

	err := do(ctx)
	if err == nil {
		return nil
	}

	if login, ok := errors.AsType[*gophercloud.ErrUnableToReauthenticate](err); ok {
		r.forget()

		return explainLogin(login.ErrReauth)
	}

	// The credentials may have been replaced, or the endpoint moved.
	if status := statusOf(err); ctx.Err() == nil && (status == 0 || status == http.StatusUnauthorized) {
		r.forget()
	}

	return explain(r.service, what, err)
}

func explain(service, what string, err error) error {
	switch status := statusOf(err); status {
	case 0:
	case http.StatusUnauthorized:
		return fmt.Errorf("%s rejects the credentials: check auth in clouds.yaml", service)
	case http.StatusForbidden:
		return fmt.Errorf("%s does not permit the call to %s: check the user's role in the project", service, what)
	case http.StatusNotFound:
		return fmt.Errorf("%s answers 404, but not for a server: check the compute endpoint in the catalog", service)
	case http.StatusConflict:
		return fmt.Errorf("%s refuses to %s, which may be locked or busy", service, what)
	case http.StatusTooManyRequests, http.StatusRequestEntityTooLarge:
		return fmt.Errorf("%s throttles calls (HTTP %d)", service, status)
	default:
		return fmt.Errorf("%s fails to %s (HTTP %d)", service, what, status)
	}

	if cause := remote.Unanswered(service, err); cause != nil {
		return cause
	}

	return fmt.Errorf("the answer of %s is not one of Nova: check the compute endpoint in the catalog", service)
}

func explainLogin(err error) error {
	const service = "OpenStack's Keystone"

	if status := statusOf(err); status != 0 && status != http.StatusNotFound && status != http.StatusBadRequest {
		return explain(service, "log in", err)
	}

	if cause := remote.Unanswered(service, err); cause != nil {
		return cause
	}

	return errors.New("the login to OpenStack fails: check auth_url, the user, its secret and the domains in clouds.yaml")
}
