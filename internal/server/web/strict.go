package web

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"github.com/grpc-ecosystem/grpc-gateway/v2/utilities"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
)

// strictQuery refuses a parameter that the gateway would pass over. Each request that has a query is flat.
type strictQuery struct{}

func (strictQuery) Parse(request proto.Message, values url.Values, filter *utilities.DoubleArray) error {
	fields := request.ProtoReflect().Descriptor().Fields()

	for name := range values {
		if fields.ByJSONName(name) == nil && fields.ByTextName(name) == nil {
			return fmt.Errorf("there is no parameter %.200q; /openapi.json lists them", name)
		}
	}

	return new(runtime.DefaultQueryParser).Parse(request, values, filter)
}

// unambiguous refuses a request of which the gateway would pass over a part, even one that asks for a dry run or names another cluster.
func unambiguous(next runtime.HandlerFunc) runtime.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request, inPath map[string]string) {
		if err := findAmbiguity(r, inPath); err != nil {
			refuse(w, http.StatusBadRequest, codes.InvalidArgument, err.Error())
		} else {
			next(w, r, inPath)
		}
	}
}

func findAmbiguity(r *http.Request, inPath map[string]string) error {
	if r.Method != http.MethodGet && r.URL.RawQuery != "" {
		return errors.New("only GET has parameters, and this call takes no query; put its fields in the JSON body")
	}

	body, err := io.ReadAll(r.Body)
	if r.Body = io.NopCloser(bytes.NewReader(body)); err == nil && len(bytes.TrimSpace(body)) > 0 {
		err = json.Unmarshal(body, new(json.RawMessage))
	}

	if err != nil {
		return fmt.Errorf("the body is not one JSON value: %w", err)
	}

	for name, value := range inPath {
		for _, other := range append(r.URL.Query()[name], textAt(body, name)) {
			if other != "" && !strings.EqualFold(other, value) {
				return fmt.Errorf("%s is %.200q in the path, and also given as %.200q; give it once", name, value, other)
			}
		}
	}

	return nil
}

// textAt returns the string at a dotted path, or none. The gateway reports a body of another shape.
func textAt(body json.RawMessage, path string) (text string) {
	for name := range strings.SplitSeq(path, ".") {
		var fields map[string]json.RawMessage

		_ = json.Unmarshal(body, &fields)
		body = fields[name]
	}

	_ = json.Unmarshal(body, &text)

	return text
}
