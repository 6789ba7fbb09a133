//go:build integration

package integration

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk/crypt"
	"github.com/klamm-io/klamm/internal/disk/crypt/crypttest"
	"github.com/klamm-io/klamm/internal/storage/tier/objects"
	"github.com/klamm-io/klamm/internal/storage/tier/objects/objectstest"
	"github.com/klamm-io/klamm/internal/storage/tier/objects/s3"
)

func TestABucketKeepsTheContractOfAStore(t *testing.T) {
	server, none := startSeaweed(t), filepath.Join(t.TempDir(), "none")
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": seaweedKey, "AWS_SECRET_ACCESS_KEY": seaweedSecret, "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_PROFILE": "", "AWS_CONFIG_FILE": none, "AWS_SHARED_CREDENTIALS_FILE": none,
	} {
		t.Setenv(name, value)
	}
	open := func(bucket, prefix string) objects.Store {
		store, err := s3.Open(t.Context(), config.TierSettings{Bucket: bucket, Prefix: prefix, Endpoint: server.url, PathStyle: true, RequestTimeout: time.Minute})
		must(t, err)
		return store
	}
	objectstest.Contract(t, open(seaweedBucket, "plain/"))
	ring := crypttest.Ring("k")
	objectstest.Contract(t, objects.Encrypt(open(seaweedBucket, "under/keys/"), func() *crypt.Ring { return ring }))

	must(t, open(seaweedBucket, "prefix/").Put(t.Context(), "a", strings.NewReader("x"), 1))
	if keys := server.keys(t, "prefix"); !slices.Equal(keys, []string{"prefix/a"}) {
		t.Errorf("the bucket has %q", keys)
	}
	if _, err := open("missing", "").Stat(t.Context(), "a"); err == nil || errors.Is(err, fs.ErrNotExist) {
		t.Errorf("an object of a missing bucket: %v", err)
	}
}
