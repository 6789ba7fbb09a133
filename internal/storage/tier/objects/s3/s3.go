// Package s3 is the objects.Store of a bucket. It is a package of its own so that
// a program which embeds a node need not link the AWS SDK.
package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/storage/tier/objects"
)

const (
	// A Get has a second more for each slowestRate bytes.
	slowestRate = 256 << 10
	// maxObjectBytes is what S3 takes in one request, and more than any segment.
	maxObjectBytes  = 5 << 30
	idleConnections = 128
	parallelDeletes = 8
)

type bucket struct {
	client       *awss3.Client
	name, prefix string
	timeout      time.Duration
}

// Open finds credentials where the AWS SDK does. It makes no request of the bucket.
func Open(ctx context.Context, settings config.TierSettings) (objects.Store, error) {
	client := awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) {
		t.MaxIdleConns, t.MaxIdleConnsPerHost, t.DisableCompression = idleConnections, idleConnections, true
	})
	base, err := awsconfig.LoadDefaultConfig(ctx, awsconfig.WithRegion(settings.Region), awsconfig.WithHTTPClient(client), awsconfig.WithLogger(logging.Nop{}))
	if err != nil {
		return nil, fmt.Errorf("loading the AWS configuration: %w", err)
	}
	return &bucket{name: settings.Bucket, prefix: settings.Prefix, timeout: settings.RequestTimeout, client: awss3.NewFromConfig(base, func(o *awss3.Options) {
		o.Region, o.UsePathStyle = cmp.Or(o.Region, "us-east-1"), settings.PathStyle
		// An outage must not use up a budget of retries that is then missing.
		o.Retryer = retry.NewStandard(func(r *retry.StandardOptions) { r.MaxBackoff, r.RateLimiter = 200*time.Millisecond, ratelimit.None })
		// A range has no checksum of the store's; batches and manifests carry their own.
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		if settings.Endpoint != "" {
			o.BaseEndpoint = &settings.Endpoint
		}
		if o.BaseEndpoint != nil {
			// Many other stores do not take the SDK's trailing checksums. TLS guards the
			// body, and without TLS the signature does.
			o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		}
	})}, nil
}

func (b *bucket) key(name string) *string { return aws.String(b.prefix + name) }

func (b *bucket) limit(ctx context.Context, size int) (context.Context, context.CancelFunc) {
	limit := b.timeout + time.Duration(size/slowestRate)*time.Second
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("no answer in %v: %w", limit, context.DeadlineExceeded))
}

func (b *bucket) Put(ctx context.Context, name string, body io.ReaderAt, size int64) error {
	if err := objects.CheckName(name); err != nil {
		return err
	}
	if size > maxObjectBytes {
		return fmt.Errorf("object %s has %d bytes, and the limit is %d", name, size, int64(maxObjectBytes))
	}
	ctx, upload := watchUpload(ctx, body, size, b.timeout)
	defer upload.end()
	_, err := b.client.PutObject(ctx, &awss3.PutObjectInput{Bucket: &b.name, Key: b.key(name), Body: io.NewSectionReader(upload, 0, size), ContentLength: &size})
	return b.explain(ctx, name, err)
}

func (b *bucket) Get(ctx context.Context, name string, offset int64, dst []byte) error {
	last := offset + int64(len(dst)) - 1
	if len(dst) == 0 {
		return nil
	} else if offset < 0 || last < 0 {
		return objects.RangeError(name, offset, len(dst))
	}
	ctx, cancel := b.limit(ctx, len(dst))
	defer cancel()
	out, err := b.client.GetObject(ctx, &awss3.GetObjectInput{Bucket: &b.name, Key: b.key(name), Range: aws.String(fmt.Sprintf("bytes=%d-%d", offset, last))})
	switch {
	case status(err) == http.StatusRequestedRangeNotSatisfiable:
		return objects.RangeError(name, offset, len(dst))
	case err != nil:
		return b.explain(ctx, name, err)
	}
	defer func() { _ = out.Body.Close() }() // It was only read.
	switch {
	case out.ContentLength != nil && *out.ContentLength < int64(len(dst)):
		return objects.RangeError(name, offset, len(dst))
	case !strings.HasPrefix(aws.ToString(out.ContentRange), fmt.Sprintf("bytes %d-%d/", offset, last)):
		return b.explain(ctx, name, errors.New("the reply is not the range that was asked for; check that klamm.tier.endpoint is the address of an S3 API"))
	}
	if n, err := io.ReadFull(out.Body, dst); err != nil {
		// Wrapped, a broken connection would pass for a short object.
		return b.explain(ctx, name, fmt.Errorf("the reply ended after %d of %d bytes: %s", n, len(dst), err.Error()))
	}
	return nil
}

func (b *bucket) Stat(ctx context.Context, name string) (int64, error) {
	ctx, cancel := b.limit(ctx, 0)
	defer cancel()
	out, err := b.client.HeadObject(ctx, &awss3.HeadObjectInput{Bucket: &b.name, Key: b.key(name)})
	if err == nil {
		return aws.ToInt64(out.ContentLength), nil
	}
	// The reply to a HEAD has no body to say whether the object or the bucket is missing.
	if status(err) == http.StatusNotFound {
		if err := b.Get(ctx, name, 0, make([]byte, 1)); err != nil {
			return 0, err
		}
	}
	return 0, b.explain(ctx, name, err)
}

// Delete takes one object a request, since stores differ in the checksum that they want for several.
func (b *bucket) Delete(ctx context.Context, names ...string) error {
	var deleters sync.WaitGroup
	failures := make([]error, min(len(names), parallelDeletes))
	for first := range failures {
		deleters.Go(func() {
			for i := first; i < len(names) && failures[first] == nil; i += len(failures) {
				failures[first] = b.delete(ctx, names[i])
			}
		})
	}
	deleters.Wait()
	return cmp.Or(failures...)
}

func (b *bucket) delete(ctx context.Context, name string) error {
	if err := objects.CheckName(name); err != nil {
		return err
	}
	ctx, cancel := b.limit(ctx, 0)
	defer cancel()
	_, err := b.client.DeleteObject(ctx, &awss3.DeleteObjectInput{Bucket: &b.name, Key: b.key(name)})
	if err = b.explain(ctx, name, err); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (b *bucket) List(ctx context.Context, prefix string, each func(name string) error) error {
	pages := awss3.NewListObjectsV2Paginator(b.client, &awss3.ListObjectsV2Input{Bucket: &b.name, Prefix: b.key(prefix)},
		func(o *awss3.ListObjectsV2PaginatorOptions) { o.StopOnDuplicateToken = true })
	for pages.HasMorePages() {
		limited, cancel := b.limit(ctx, 0)
		page, err := pages.NextPage(limited)
		err = b.explain(limited, prefix, err)
		cancel()
		if err != nil {
			return err
		}
		for _, object := range page.Contents {
			// Some stores list their directories too.
			if name, ours := strings.CutPrefix(aws.ToString(object.Key), b.prefix); ours && strings.HasPrefix(name, prefix) && objects.CheckName(name) == nil {
				if err := each(name); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func status(err error) int {
	if reply, ok := errors.AsType[*awshttp.ResponseError](err); ok {
		return reply.HTTPStatusCode()
	}
	return 0
}

func (b *bucket) explain(ctx context.Context, name string, err error) error {
	if err == nil {
		return nil
	}
	switch api, answered := errors.AsType[smithy.APIError](err); {
	case answered && api.ErrorCode() == "NoSuchKey":
		err = fs.ErrNotExist
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case status(err) == http.StatusForbidden:
		err = fmt.Errorf("%w (check the credentials, which need s3:PutObject, s3:GetObject, s3:DeleteObject and s3:ListBucket)", err)
	case status(err) == http.StatusNotFound || status(err) == http.StatusMovedPermanently:
		err = fmt.Errorf("%w (check that the bucket exists, and klamm.tier.region and klamm.tier.endpoint)", err)
	case errors.Is(err, fs.ErrNotExist):
		err = errors.New(err.Error()) // A missing file of credentials says nothing of the object.
	}
	return fmt.Errorf("s3://%s/%s%s: %w", b.name, b.prefix, name, err)
}
