package node

import (
	"context"
	"errors"
	"math"

	"github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"cleanslate.dev/cleanslate/internal/lab/resources"
)

func (s machineService) MetaWrite(_ context.Context, req *machine.MetaWriteRequest) (*machine.MetaWriteResponse, error) {
	return &machine.MetaWriteResponse{Messages: []*machine.MetaWrite{{}}}, s.changeMeta(req.GetKey(), func(key uint8) error {
		s.meta[key] = string(req.GetValue())

		return nil
	})
}

func (s machineService) MetaDelete(_ context.Context, req *machine.MetaDeleteRequest) (*machine.MetaDeleteResponse, error) {
	return &machine.MetaDeleteResponse{Messages: []*machine.MetaDelete{{}}}, s.changeMeta(req.GetKey(), func(key uint8) error {
		if _, found := s.meta[key]; !found {
			return status.Error(codes.NotFound, "meta key not found")
		}

		delete(s.meta, key)

		return nil
	})
}

func (b *boot) changeMeta(key uint32, change func(key uint8) error) error {
	if key > math.MaxUint8 {
		return status.Error(codes.InvalidArgument, "key must be a uint8")
	}

	b.metaLock.Lock()
	defer b.metaLock.Unlock()

	if err := change(uint8(key)); err != nil {
		return err
	}

	if err := b.blocks.SaveMeta(b.meta); err != nil {
		return err
	}

	return b.publishMeta()
}

func (b *boot) loadMeta() (err error) {
	if b.meta, err = b.blocks.Meta(); err != nil {
		return err
	}

	loaded := runtime.NewMetaLoaded()
	loaded.TypedSpec().Done = true

	return errors.Join(b.publishMeta(), resources.Set(b.ctx, b.state, loaded))
}

func (b *boot) publishMeta() error {
	keys := make([]*runtime.MetaKey, 0, len(b.meta))

	for tag, value := range b.meta {
		key := runtime.NewMetaKey(runtime.NamespaceName, runtime.MetaKeyTagToID(tag))
		key.TypedSpec().Value = value
		keys = append(keys, key)
	}

	return resources.Set(b.ctx, b.state, keys...)
}
