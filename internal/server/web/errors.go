package web

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc/codes"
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
