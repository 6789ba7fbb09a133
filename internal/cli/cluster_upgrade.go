package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/metadata"
)

// kafkaLevelFeature is to Apache Kafka what metadata.LevelFeature is to Klamm.
const kafkaLevelFeature = "metadata.version"

type featureLevel struct {
	Name  string `json:"name"`
	Level int16  `json:"level"`
	// Supported is the highest level that every broker that answered can run.
	Supported int16 `json:"supported"`
}

// levelOf returns nil if no broker tells the level.
func levelOf(probes []*probe) *featureLevel {
	for _, name := range []string{metadata.LevelFeature, kafkaLevelFeature} {
		var level int16
		var supported []int16
		for _, p := range probes {
			if p.err != nil {
				continue
			}
			for _, f := range p.features.FinalizedFeatures {
				if f.Name == name {
					level = max(level, f.MaxVersionLevel)
				}
			}
			for _, f := range p.features.SupportedFeatures {
				if f.Name == name {
					supported = append(supported, f.MaxVersion)
				}
			}
		}
		if len(supported) > 0 {
			return &featureLevel{name, level, slices.Min(supported)}
		}
	}
	return nil
}

type upgradeResult struct {
	Feature string `json:"feature"`
	From    int16  `json:"from"`
	To      int16  `json:"to"`
	DryRun  bool   `json:"dry_run"`
}

func newClusterUpgradeCommand(flags *adminFlags) *cobra.Command {
	var result upgradeResult
	cmd := &cobra.Command{
		Use:   "upgrade",
		Short: "Raise the feature level, once every node runs the new release",
		Long: `Raise the cluster's feature level, ` + metadata.LevelFeature + `, to the highest that its brokers
support. Until then a new release writes nothing that the old one cannot read.
The level never falls, so afterwards the old release cannot be started again.`,
		Example: `  klamm cluster upgrade --dry-run
  klamm cluster upgrade`,
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := positive(cmd, "level", result.To); err != nil {
				return err
			}
			return flags.change(cmd.Context(), func(ctx context.Context, c *cluster) error {
				switch err := result.carryOut(ctx, c); {
				case err != nil:
					return err
				case result.From == result.To:
					return flags.report(cmd, result, "The cluster is at %s %d already.", result.Feature, result.To)
				case result.DryRun:
					return flags.report(cmd, result, "The cluster can go from %s %d to %d. Nothing was changed.", result.Feature, result.From, result.To)
				}
				return flags.report(cmd, result, "Raised %s from %d to %d.", result.Feature, result.From, result.To)
			})
		},
	}
	cmd.Flags().Int16Var(&result.To, "level", 0, "level to go to (default: the highest that the brokers support)")
	cmd.Flags().BoolVar(&result.DryRun, "dry-run", false, "only ask the controller whether it would agree")
	return cmd
}

func (u *upgradeResult) carryOut(ctx context.Context, c *cluster) error {
	r, err := admin.DescribeRoster(ctx, c.contact)
	if err != nil {
		return c.Explain(err)
	}
	probes := probeBrokers(ctx, c, r, nil)
	level := levelOf(probes)
	if witness(probes) == nil {
		return cmp.Or(c.checkAdvertised(ctx), errors.New("no broker answered in time"))
	}
	if level == nil || level.Name != metadata.LevelFeature {
		return fmt.Errorf("the brokers do not know the feature %s; Apache Kafka has kafka-features.sh for this", metadata.LevelFeature)
	}
	if u.Feature, u.From, u.To = level.Name, level.Level, cmp.Or(u.To, level.Supported); u.To == u.From {
		return nil
	}
	const upgrade = 1
	req := kmsg.NewPtrUpdateFeaturesRequest()
	req.TimeoutMillis, req.ValidateOnly = timeoutMillis(ctx), u.DryRun
	req.FeatureUpdates = []kmsg.UpdateFeaturesRequestFeatureUpdate{{Feature: u.Feature, MaxVersionLevel: u.To, UpgradeType: upgrade}}
	resp, err := req.RequestWith(ctx, c.client)
	if err == nil {
		err = admin.Refused(resp.ErrorCode, resp.ErrorMessage)
		for _, result := range resp.Results {
			err = cmp.Or(err, admin.Refused(result.ErrorCode, result.ErrorMessage))
		}
	}
	if err != nil {
		return fmt.Errorf("cannot go from %s %d to %d: %w", u.Feature, u.From, u.To, c.explainControl(err))
	}
	return nil
}
