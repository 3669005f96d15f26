package machineconfig

import (
	"errors"
	"slices"

	"github.com/siderolabs/talos/pkg/machinery/config"
	configdoc "github.com/siderolabs/talos/pkg/machinery/config/config"
	"github.com/siderolabs/talos/pkg/machinery/config/configloader"
	"github.com/siderolabs/talos/pkg/machinery/config/container"
	"github.com/siderolabs/talos/pkg/machinery/config/encoder"
	"github.com/siderolabs/talos/pkg/machinery/config/types/v1alpha1"
)

// Load reads a configuration of any version of Talos. Documents and keys that the machinery does not know survive
// Encode and this package's edits, but are not among the provider's Documents. No error quotes the configuration.
func Load(source []byte) (config.Provider, error) {
	if cfg, err := configloader.NewFromBytes(source); err == nil {
		return cfg, nil
	}

	all, err := parseDocuments(source)
	if err == nil && (len(all) == 0 || slices.ContainsFunc(all, func(d document) bool { return !d.isIdentified() })) {
		err = errors.New("it needs documents that each have an apiVersion and a kind, or the keys of v1alpha1")
	}

	if err != nil {
		return nil, notAConfiguration(err)
	}

	return fromDocuments(all)
}

// newer is a configuration for a later Talos than the machinery's. It is read through a provider that has every
// setting where the machinery expects it, and is written from its documents.
type newer struct {
	config.Provider

	documents documents
}

func fromDocuments(all documents) (config.Provider, error) {
	view, err := all.withMovedSettings().typed()
	if err != nil {
		return nil, err
	}

	return &newer{Provider: view, documents: all}, nil
}

// documentsOf returns a copy, which may be edited.
func documentsOf(cfg config.Provider) (documents, error) {
	if cfg, ok := cfg.(*newer); ok {
		return cfg.documents.clone(), nil
	}

	var all documents

	for _, typed := range cfg.Documents() {
		d, err := documentOf(typed)
		if err != nil {
			return nil, err
		}

		all = append(all, d)
	}

	return all, nil
}

// typed leaves out what the machinery cannot read, which may also be a new value of an old key.
func (all documents) typed() (config.Provider, error) {
	var known []configdoc.Document

	for _, d := range all {
		typed, err := d.decode()
		if err != nil && d.kind() == v1alpha1.Version {
			return nil, err
		}

		if typed != nil {
			known = append(known, typed)
		}
	}

	return container.New(known...)
}

func (c *newer) Bytes() ([]byte, error) { return c.documents.encode() }

func (c *newer) EncodeBytes(...encoder.Option) ([]byte, error) { return c.Bytes() }

func (c *newer) EncodeString(...encoder.Option) (string, error) {
	text, err := c.Bytes()

	return string(text), err
}

func (c *newer) Readonly() bool { return true }

func (c *newer) Clone() config.Provider {
	return &newer{Provider: c.Provider.Clone(), documents: c.documents}
}

// PatchV1Alpha1 writes each change to the document that has the setting.
func (c *newer) PatchV1Alpha1(patcher func(*v1alpha1.Config) error) (config.Provider, error) {
	patched, err := c.Provider.PatchV1Alpha1(patcher)
	if err != nil {
		return nil, err
	}

	before, beforeErr := documentOf(c.RawV1Alpha1())
	after, afterErr := documentOf(patched.RawV1Alpha1())

	if err = errors.Join(beforeErr, afterErr); err != nil {
		return nil, err
	}

	all := c.documents.clone()

	all.takeMovedChanges(before.Node, after.Node)
	applyChange(all.ofKind(v1alpha1.Version), before.Node, after.Node)

	return fromDocuments(all)
}
