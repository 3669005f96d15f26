package web

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"github.com/grpc-ecosystem/grpc-gateway/v2/utilities"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
)

// refuse answers in the form of the gateway's own errors.
func refuse(w http.ResponseWriter, httpStatus int, code codes.Code, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(httpStatus)

	_ = json.NewEncoder(w).Encode(struct { // a client that has gone needs no answer
		Code    codes.Code `json:"code"`
		Message string     `json:"message"`
	}{code, message})
}

func noRoute(_ context.Context, _ *runtime.ServeMux, _ runtime.Marshaler, w http.ResponseWriter, r *http.Request, httpStatus int) {
	refuse(w, httpStatus, codes.Unimplemented, fmt.Sprintf("there is no route %.200q; /openapi.json lists them", r.Method+" "+r.URL.Path))
}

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

// bodyAlone refuses a query on a POST, which the gateway would pass over, even if it asks for a dry run.
func bodyAlone(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet && r.URL.RawQuery != "" {
			refuse(w, http.StatusBadRequest, codes.InvalidArgument, "only GET has parameters, and this call takes no query; put its fields in the JSON body")
		} else {
			next.ServeHTTP(w, r)
		}
	})
}
