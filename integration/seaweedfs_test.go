//go:build integration

package integration

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

const (
	seaweedBucket = "bucket"
	seaweedRegion = "us-east-1"
	seaweedKey    = "test-key"
	seaweedSecret = "test-secret"
)

// condaProgram prefers the environment that KLAMM_CONDA names to PATH.
func condaProgram(t *testing.T, name string) string {
	t.Helper()
	if dir := os.Getenv("KLAMM_CONDA"); dir != "" {
		path := filepath.Join(dir, "bin", name)
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return program(t, name)
}

// seaweed is an S3 server that has one bucket.
type seaweed struct {
	*process
	url    string
	client *s3.Client
}

// startSeaweed runs SeaweedFS on 127.0.0.1 without telemetry, and waits until it stores objects.
func startSeaweed(t *testing.T) *seaweed {
	t.Helper()
	dir := t.TempDir()
	identities := writeFile(t, fmt.Sprintf(`{"identities":[{"name":"test","credentials":[{"accessKey":%q,"secretKey":%q}],"actions":["Admin","Read","Write","List"]}]}`, seaweedKey, seaweedSecret))
	args := []string{
		condaProgram(t, "weed"), "-logtostderr", "server", "-dir=" + dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false",
		"-master.peers=none", "-master.electionTimeout=500ms", "-master.heartbeatInterval=100ms",
		"-master.volumeSizeLimitMB=1024", "-volume.max=32", "-volume.minFreeSpace=0", "-volume.preStopSeconds=0",
		"-s3", "-s3.config=" + identities, "-s3.port.iceberg=0",
	}
	ports := freePorts(t, 8)
	for i, part := range []string{"s3", "master", "volume", "filer"} {
		args = append(args, fmt.Sprintf("-%s.port=%d", part, ports[2*i]), fmt.Sprintf("-%s.port.grpc=%d", part, ports[2*i+1]))
	}
	// A young master holds writes up for ten seconds if it has to make more than one volume.
	env := []string{"HOME=" + dir, "WEED_MASTER_VOLUME_GROWTH_COPY_1=1"}
	s := &seaweed{process: command{args: args, env: env}.start(t), url: fmt.Sprintf("http://127.0.0.1:%d", ports[0])}
	// An orderly stop takes seconds, and its data is not needed.
	t.Cleanup(s.kill)
	s.client = s3.New(s3.Options{
		BaseEndpoint: &s.url, Region: seaweedRegion, UsePathStyle: true, Retryer: aws.NopRetryer{},
		Credentials: credentials.NewStaticCredentialsProvider(seaweedKey, seaweedSecret, ""),
	})
	s.await(t, func() error {
		_, createErr := s.client.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: aws.String(seaweedBucket)})
		if _, err := s.client.PutObject(t.Context(), &s3.PutObjectInput{Bucket: aws.String(seaweedBucket), Key: aws.String("ready"), Body: strings.NewReader("yes")}); err != nil {
			return fmt.Errorf("%w (creating the bucket: %w)", err, createErr)
		}
		return nil
	})
	return s
}

// keys returns those that have a prefix.
func (s *seaweed) keys(t *testing.T, prefix string) (keys []string) {
	t.Helper()
	for pages := s3.NewListObjectsV2Paginator(s.client, &s3.ListObjectsV2Input{Bucket: aws.String(seaweedBucket), Prefix: &prefix}); pages.HasMorePages(); {
		page, err := pages.NextPage(t.Context())
		must(t, err)
		for _, object := range page.Contents {
			keys = append(keys, *object.Key)
		}
	}
	return keys
}

func (s *seaweed) get(t *testing.T, key string) []byte {
	t.Helper()
	object, err := s.client.GetObject(t.Context(), &s3.GetObjectInput{Bucket: aws.String(seaweedBucket), Key: &key})
	must(t, err)
	body, err := io.ReadAll(object.Body)
	must(t, err)
	must(t, object.Body.Close())
	return body
}
