//go:build simulation

package simulation

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"cleanslate.dev/cleanslate/api/client"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/lab"
)

func (s *schedule) deleteCluster(c cluster) {
	s.create(c)
	s.disturb(2)
	s.tearDown()
}

func (s *schedule) deleteUnready(c cluster) {
	s.declare(c)
	time.Sleep(s.upTo(3 * time.Second))
	s.tearDown()
}

// change syncs a template. Mostly the cluster then gets the time to become ready, and each member must show the change.
func (s *schedule) change(c cluster, shows func(*machine) bool) {
	s.disturb(2)
	s.sync(c)

	if s.chance(4) {
		time.Sleep(s.upTo(3 * time.Second))

		return
	}

	s.await(ready)

	for _, m := range s.machines {
		if !shows(m) && !s.operator.gaveUp {
			s.violate(falseDone+"the cluster is ready, and %v is not as the template says", m)
		}
	}
}

func (s *schedule) leave(c cluster) {
	s.create(c)

	leaver := s.lastMachine()
	if s.machines[1].controlPlane {
		leaver = s.machines[s.IntN(3)]
	}

	leaver.give()

	s.change(c, func(m *machine) bool {
		return m != leaver || (!s.hasConfig(m) && m.quick.wasBlank(time.Now()) && m.full.wasBlank(time.Now()))
	})
	s.tearDown()
}

func (s *schedule) upgradeTalos(c cluster) {
	s.create(c)

	c.talos, s.oracle.rolling = nextTalos, true

	s.change(c, (*machine).isUpgraded)
	s.tearDown()
}

func (s *schedule) reconfigure(c cluster) {
	s.create(c)

	shown := "kubelet:" + nextKubernetes
	s.oracle.rolling = true

	if s.chance(2) {
		c.kubernetes = nextKubernetes
	} else {
		c.onCluster, shown = "patches: [{name: env, inline: {machine: {env: {NEEDS_A_REBOOT: sure}}}}]", "NEEDS_A_REBOOT"
	}

	s.change(c, func(m *machine) bool { return bytes.Contains(m.Config(), []byte(shown)) })
	s.tearDown()
}

func (s *schedule) restoreEtcd(c cluster) {
	s.create(c)

	var backup *pb.EtcdBackup

	s.until("take a backup of etcd", func(ctx context.Context, api *client.Client) error {
		taken, err := api.CreateEtcdBackup(ctx, &pb.CreateEtcdBackupRequest{Cluster: clusterName})
		backup = taken.GetBackup()

		return err
	})

	s.tearDown()

	c.onControlPlanes = fmt.Sprintf("bootstrapSpec: {clusterUUID: %s, snapshot: %s}", backup.ClusterUuid, backup.Snapshot)

	s.disturb(2)
	s.create(c)

	if !slices.Contains(s.machines[0].Calls(), lab.Call{Method: "Bootstrap", Detail: "recover"}) {
		s.violate(falseDone + "the cluster is ready, and etcd was not recovered")
	}

	s.tearDown()
}
