package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
)

const upgrade, unsafeDowngrade = 1, 3

var updateFeaturesLayout = layout{fixed(4), structs(text(), fixed(3)), fixed(1).from(1)}

// As in Kafka, the updates succeed or fail together.
func handleUpdateFeatures(ctx context.Context, c *call, req *kmsg.UpdateFeaturesRequest, resp *kmsg.UpdateFeaturesResponse) {
	err := c.act(func() error { return c.updateFeatures(ctx, req) })
	if resp.ErrorCode, resp.ErrorMessage = c.explain(err); err != nil {
		return
	}
	for _, u := range firstOfEach(req.FeatureUpdates, func(u kmsg.UpdateFeaturesRequestFeatureUpdate) string { return u.Feature }) {
		resp.Results = append(resp.Results, kmsg.UpdateFeaturesResponseResult{Feature: u.Feature})
	}
}

func (c *call) updateFeatures(ctx context.Context, req *kmsg.UpdateFeaturesRequest) error {
	var update *controller.UpdateLevel
	for _, u := range req.FeatureUpdates {
		switch {
		case req.Version >= 1 && (u.UpgradeType < upgrade || u.UpgradeType > unsafeDowngrade):
			return kafkaerr.New(kerr.InvalidUpdateVersion, "there is no upgrade type %d", u.UpgradeType)
		case u.Feature == metadata.LevelFeature:
			update = &controller.UpdateLevel{Level: metadata.Level(u.MaxVersionLevel), ValidateOnly: req.ValidateOnly}
		case u.MaxVersionLevel == fixedLevel(u.Feature):
		default:
			return kafkaerr.New(kerr.InvalidUpdateVersion, "feature %q cannot have level %d: only %s can be updated", u.Feature, u.MaxVersionLevel, metadata.LevelFeature)
		}
	}
	if update == nil {
		return nil
	}
	update.ControllerLevels = map[int32]metadata.Level{}
	for _, m := range c.Quorum.Members() {
		if level, seen := update.ControllerLevels[m.NodeID]; !seen || metadata.Level(m.MaxLevel) < level {
			update.ControllerLevels[m.NodeID] = metadata.Level(m.MaxLevel)
		}
	}
	err := decideWhole(ctx, c, *update)
	if err == nil && !req.ValidateOnly {
		c.Logger.Info("set a feature level", "feature", metadata.LevelFeature, "level", update.Level)
	}
	return err
}

// fixedLevel is 0, which is off, for a feature that Klamm does not have.
func fixedLevel(name string) int16 {
	for _, f := range fixedFeatures {
		if f.name == name {
			return f.level
		}
	}
	return 0
}
