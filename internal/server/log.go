package server

import (
	"slices"
	"strings"

	"github.com/cosi-project/runtime/pkg/state"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// quiet drops the line that COSI logs for each reconcile, which here only wakes a job, and the fields that say
// what woke it.
func quiet(log *zap.Logger) *zap.Logger {
	return log.WithOptions(zap.WrapCore(func(core zapcore.Core) zapcore.Core { return &quietCore{Core: core} }))
}

// quietCore encodes its fields only for a line that is written. COSI adds some for every reconcile.
type quietCore struct {
	zapcore.Core

	outer  *quietCore
	fields []zapcore.Field
}

func (c *quietCore) With(fields []zapcore.Field) zapcore.Core {
	return &quietCore{Core: c.Core, outer: c, fields: fields}
}

func (c *quietCore) context() []zapcore.Field {
	if c == nil {
		return nil
	}

	return slices.DeleteFunc(append(c.outer.context(), c.fields...), func(f zapcore.Field) bool {
		return f.Key == "namespace" || f.Key == "type" || f.Key == "job"
	})
}

func (c *quietCore) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if strings.HasPrefix(entry.Message, "reconcile succeeded") || strings.HasPrefix(entry.Message, "destroy the resource") {
		return checked
	}

	if c.Enabled(entry.Level) {
		return checked.AddCore(entry, c)
	}

	return checked
}

// Write drops the complaint of COSI's destroyer that another has been faster.
func (c *quietCore) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	for _, field := range fields {
		if err, ok := field.Interface.(error); ok && entry.Message == "reconcile failed" && state.IsNotFoundError(err) {
			return nil
		}
	}

	return c.Core.Write(entry, append(c.context(), fields...))
}
