package cli

import (
	"context"
	"fmt"
	"os"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/node"
	"github.com/klamm-io/klamm/internal/storage/tier/objects"
	"github.com/klamm-io/klamm/internal/storage/tier/objects/s3"
)

// tierKeysAdvice keeps an operator from dropping a key that only the tier still needs.
const tierKeysAdvice = "Objects in a tier keep the keys that they were uploaded under; 'klamm keys needed --tier' counts them."

// surveyTier counts the objects under each key, in the tier of a node's properties file.
func surveyTier(ctx context.Context, properties string, bar *progress) (map[string]int, error) {
	static, err := config.Load(config.Sources{File: properties, Env: os.Environ()})
	if err != nil {
		return nil, err
	}
	tier := static.Resolve(config.Dynamic{}).Broker().Tier
	if tier.URL == "" {
		return nil, fmt.Errorf("%s does not set klamm.tier.url", properties)
	}
	store, err := node.OpenStore(ctx, tier, disk.OS{}, s3.Open)
	if err != nil {
		return nil, err
	}
	return objects.SurveyKeys(ctx, shownStore{store, bar})
}
