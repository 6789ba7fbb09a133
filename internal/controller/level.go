package controller

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
)

// UpdateLevel raises the cluster's feature level.
type UpdateLevel struct {
	Level metadata.Level
	// ControllerLevels holds, by node id, the highest level that each controller reads.
	ControllerLevels map[int32]metadata.Level
	ValidateOnly     bool
}

// Decide implements Decision.
func (r UpdateLevel) Decide(s State) ([]*metadata.Record, error) {
	if err := r.check(s.Image); err != nil || r.ValidateOnly || r.Level == s.Image.Level {
		return nil, err
	}
	return []*metadata.Record{metadata.LevelRecord(r.Level)}, nil
}

func (r UpdateLevel) check(image *metadata.Image) error {
	if r.Level < image.Level {
		return kafkaerr.New(kerr.InvalidUpdateVersion, "%s is %d and cannot be lowered to %d", metadata.LevelFeature, image.Level, r.Level)
	}
	if r.Level > metadata.MaxLevel {
		return kafkaerr.New(kerr.InvalidUpdateVersion, "%s cannot be %d: the active controller supports up to %d", metadata.LevelFeature, r.Level, metadata.MaxLevel)
	}
	for _, b := range image.Brokers() {
		if !reads(b.MaxLevel, r.Level) {
			return r.tooOld("broker", b.ID)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(r.ControllerLevels)) {
		if !reads(r.ControllerLevels[id], r.Level) {
			return r.tooOld("controller", id)
		}
	}
	return nil
}

func (r UpdateLevel) tooOld(role string, id int32) error {
	return kafkaerr.New(kerr.InvalidUpdateVersion, "%s cannot be %d until %s %d runs a release that supports it", metadata.LevelFeature, r.Level, role, id)
}

// reads reports whether a release reads a level. One that states none reads the first.
func reads(highest, level metadata.Level) bool {
	return level <= max(highest, metadata.LevelSingleBroker)
}

// needReplicated refuses something that a cluster at LevelSingleBroker cannot record.
func needReplicated(image *metadata.Image, what string) error {
	return needLevel(image, metadata.LevelReplicated, what)
}

// needTiered refuses something that a cluster below LevelTiered cannot record.
func needTiered(image *metadata.Image, what string) error {
	return needLevel(image, metadata.LevelTiered, what)
}

// needSecured refuses something that a cluster below LevelSecured cannot record.
func needSecured(image *metadata.Image, what string) error {
	return needLevel(image, metadata.LevelSecured, what)
}

func needLevel(image *metadata.Image, level metadata.Level, what string) error {
	if image.Level >= level {
		return nil
	}
	return kafkaerr.New(kerr.UnsupportedVersion, "%s needs %s %d, and the cluster is at %d: run `klamm cluster upgrade`",
		what, metadata.LevelFeature, level, image.Level)
}
