// Package openapi has the description of the API's HTTP routes.
package openapi

import _ "embed"

// JSON is the description, in OpenAPI 2.
//
//go:embed cleanslate.swagger.json
var JSON string
