package metadata

import (
	"fmt"

	"github.com/klamm-io/klamm/internal/metadata/metapb"
)

// Level is the cluster's feature level. A record of a new kind enters the log
// only once the level admits it, and the level rises only when every node can
// read such records, so old and new releases can run side by side until then.
type Level int16

// LevelFeature is the level's name in ApiVersions and UpdateFeatures.
const LevelFeature = "klamm.version"

const (
	// LevelSingleBroker has the records of one broker that is never fenced.
	LevelSingleBroker Level = 1
	// LevelReplicated adds what several brokers need, and the settings of groups.
	LevelReplicated Level = 2
	// LevelSecured adds ACLs, SCRAM users, delegation tokens and quotas.
	LevelSecured Level = 3
	// LevelTiered adds tiered storage, several log directories and balancing.
	LevelTiered Level = 4
	// MaxLevel is the highest that this release reads, and that of a new cluster.
	MaxLevel = LevelTiered
)

// levelOf returns the lowest level whose readers understand all of a record.
func levelOf(r *Record) Level {
	var replicated bool
	switch r := r.GetKind().(type) {
	case *metapb.Record_Acl, *metapb.Record_RemovedAcl, *metapb.Record_ScramCredential, *metapb.Record_UsersSeeded,
		*metapb.Record_DelegationToken, *metapb.Record_RemovedDelegationToken, *metapb.Record_ClientQuotas:
		return LevelSecured
	case *metapb.Record_TierId, *metapb.Record_Chain, *metapb.Record_DroppedChains:
		return LevelTiered
	case *metapb.Record_BalanceJob, *metapb.Record_DrainedBroker:
		return LevelTiered
	case *metapb.Record_UnregisteredBroker:
		replicated = true
	case *metapb.Record_Configs:
		_, replicated = r.Configs.GetResource().(*metapb.Configs_GroupId)
	case *metapb.Record_Broker:
		if r.Broker.GetCordoned() {
			return LevelTiered
		}
		replicated = r.Broker.GetFenced() || r.Broker.GetStopping()
	case *metapb.Record_Partition:
		p := r.Partition
		if len(p.GetOffline()) > 0 {
			return LevelTiered
		}
		replicated = len(p.GetEligible())+len(p.GetLastKnown())+len(p.GetAdding())+len(p.GetRemoving()) > 0
	}
	if replicated {
		return LevelReplicated
	}
	return LevelSingleBroker
}

func (e *editor) level(level int32) error {
	switch {
	case level > int32(MaxLevel):
		return fmt.Errorf("the cluster is at %s %d, and this release supports up to %d: run a newer release", LevelFeature, level, MaxLevel)
	case level < int32(e.Image.Level):
		return fmt.Errorf("%s would fall from %d to %d", LevelFeature, e.Image.Level, level)
	}
	e.Image.Level = Level(level)
	return nil
}
