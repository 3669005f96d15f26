package machineconfig

import (
	"fmt"
	"slices"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/config"
	configdoc "github.com/siderolabs/talos/pkg/machinery/config/config"
	"github.com/siderolabs/talos/pkg/machinery/constants"
)

const nodeIDEncryption = "{provider: luks2, keys: [{slot: 0, nodeID: {}}]}"

var systemVolumes = []string{constants.StatePartitionLabel, constants.EphemeralPartitionLabel}

// Encrypt has Talos encrypt STATE, EPHEMERAL and the volumes split off it under a key that derives from the machine's
// UUID. A volume that the configuration encrypts already keeps its own keys.
func Encrypt(cfg config.Provider, contract *config.VersionContract) (config.Provider, error) {
	for _, volume := range slices.Concat(systemVolumes, separateVolumes(cfg)) {
		if encryptionOf(cfg, volume) != nil {
			continue
		}

		patch := fmt.Sprintf("machine: {systemDiskEncryption: {%s: %s}}", strings.ToLower(volume), nodeIDEncryption)
		if contract.VolumeConfigEncryptionSupported() || !slices.Contains(systemVolumes, volume) {
			patch = fmt.Sprintf("apiVersion: v1alpha1\nkind: VolumeConfig\nname: %s\nencryption: %s", volume, nodeIDEncryption)

			// Talos's merge drops a selector that a patch does not repeat.
			declared, _ := cfg.Volumes().ByName(volume)
			if selector, ok := declared.Provisioning().DiskSelector().Get(); ok {
				patch += fmt.Sprintf("\nprovisioning: {diskSelector: {match: %q}}", selector.String())
			}
		}

		var err error

		if cfg, err = applyPatch(cfg, patch); err != nil {
			return nil, fmt.Errorf("features.diskEncryption: %w", err)
		}
	}

	return cfg, nil
}

func encryptionOf(cfg config.Provider, label string) configdoc.EncryptionConfig {
	if volume, _ := cfg.Volumes().ByName(label); volume.Encryption() != nil {
		return volume.Encryption()
	}

	return cfg.Machine().SystemDiskEncryption().Get(label)
}

// CheckEncryptionKeys refuses a volume whose only key Talos would not derive from this UUID. Talos accepts such a
// configuration, and then cannot make the volume.
func CheckEncryptionKeys(cfg config.Provider, uuid string) error {
	if !slices.ContainsFunc([]rune(uuid), func(r rune) bool { return strings.Count(uuid, string(r)) > len(uuid)/2 }) {
		return nil
	}

	for _, volume := range slices.Concat(systemVolumes, separateVolumes(cfg)) {
		encryption := encryptionOf(cfg, volume)

		if encryption != nil && !slices.ContainsFunc(encryption.Keys(), func(key configdoc.EncryptionKey) bool { return key.NodeID() == nil }) {
			return fmt.Errorf("%s cannot be encrypted: Talos derives no key from the UUID %s, more than half of which is one digit", volume, uuid)
		}
	}

	return nil
}
