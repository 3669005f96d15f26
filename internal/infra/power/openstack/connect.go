package openstack

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"os"

	"github.com/gophercloud/gophercloud/v2"
	sdk "github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/config"
	"github.com/gophercloud/gophercloud/v2/openstack/config/clouds"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"
)

// cloud is an entry of clouds.yaml.
type cloud struct {
	tls      *tls.Config
	auth     gophercloud.AuthOptions
	endpoint gophercloud.EndpointOpts
}

func (p *Provider) connect(ctx context.Context, name string) (*region, error) {
	c, err := p.load()
	if err != nil {
		return nil, err
	}

	// A bare token cannot be renewed.
	c.auth.AllowReauth = c.auth.TokenID == ""
	c.endpoint.Region = cmp.Or(name, c.endpoint.Region)

	// The client has a timeout of its own, as gophercloud asks for Nova's versions without a context.
	session, err := config.NewProviderClient(ctx, c.auth,
		config.WithHTTPClient(http.Client{Timeout: p.options.Timeout}), config.WithTLSConfig(c.tls))
	if err != nil {
		return nil, explainLogin(err)
	}

	// gophercloud would take the first, and a server of another region would read as gone.
	if c.endpoint.Region == "" && computeRegions(session) > 1 {
		return nil, errors.New("OpenStack has several regions: set region_name in clouds.yaml, or put the region in the provider ID")
	}

	r := &region{service: "OpenStack", timeout: p.options.Timeout, forget: func() { p.regions.Forget(name) }}
	if c.endpoint.Region != "" {
		r.service += " in " + c.endpoint.Region
	}

	if r.client, err = sdk.NewComputeV2(session, c.endpoint); err != nil {
		if _, ok := errors.AsType[*gophercloud.ErrEndpointNotFound](err); ok {
			return nil, fmt.Errorf("%s has no compute endpoint: check the region, and the project and interface in clouds.yaml", r.service)
		}

		return nil, explain(r.service, "read its versions", err)
	}

	return r, nil
}

// load drops the parser's errors, which quote the file.
func (p *Provider) load() (c cloud, err error) {
	name := cmp.Or(p.options.Cloud, os.Getenv("OS_CLOUD"))
	if name == "" {
		return c, errors.New("OpenStack needs a cloud: set OS_CLOUD for the server to an entry of clouds.yaml")
	}

	options := []clouds.ParseOption{clouds.WithCloudName(name)}

	// Only a location that is given as an option has secure.yaml read from beside it.
	if file := cmp.Or(p.options.File, os.Getenv("OS_CLIENT_CONFIG_FILE")); file != "" {
		options = append(options, clouds.WithLocations(file))
	}

	unusable := fmt.Errorf("OpenStack cloud %q does not load: check that clouds.yaml is valid and has it, with auth and any certificates", name)

	// The parser panics at an entry without auth.
	defer func() {
		if recover() != nil {
			err = unusable
		}
	}()

	c.auth, c.endpoint, c.tls, err = clouds.Parse(options...)
	if _, ok := errors.AsType[clouds.ErrFileNotFound](err); ok {
		return c, errors.New("OpenStack's clouds.yaml, or its profile, is not found: put it in /etc/openstack, or set OS_CLIENT_CONFIG_FILE")
	}

	if err != nil {
		return c, unusable
	}

	return c, nil
}

func computeRegions(session *gophercloud.ProviderClient) int {
	result, ok := session.GetAuthResult().(interface {
		ExtractServiceCatalog() (*tokens.ServiceCatalog, error)
	})
	if !ok {
		return 0
	}

	catalog, err := result.ExtractServiceCatalog()
	if err != nil {
		return 0
	}

	regions := map[string]bool{}

	for _, entry := range catalog.Entries {
		for _, endpoint := range entry.Endpoints {
			if entry.Type == "compute" {
				regions[cmp.Or(endpoint.RegionID, endpoint.Region)] = true
			}
		}
	}

	return len(regions)
}
