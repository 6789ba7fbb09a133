package s3

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"

	"github.com/klamm-io/klamm/connect"
)

const (
	// A request gets requestTimeout, and a second more for each slowestRate bytes.
	requestTimeout = 30 * time.Second
	slowestRate    = 256 << 10
	maxLedgerBytes = 2 * maxBufferBytes
)

// store is a bucket. Its errors that may pass are marked with connect.Retry.
type store struct {
	client *awss3.Client
	// template has what every upload has.
	template awss3.PutObjectInput
}

func newStore(ctx context.Context, cfg connect.Config) (*store, error) {
	base := aws.Config{Region: cfg["s3.region"]}
	if id := cfg["aws.access.key.id"]; id != "" {
		base.Credentials = credentials.NewStaticCredentialsProvider(id, cfg["aws.secret.access.key"], "")
	} else {
		var err error
		if base, err = config.LoadDefaultConfig(ctx, config.WithRegion(base.Region)); err != nil {
			return nil, fmt.Errorf("aws.access.key.id is not set, and the worker's AWS configuration cannot be loaded: %w", err)
		}
	}
	client := awss3.NewFromConfig(base, func(o *awss3.Options) {
		o.UsePathStyle = cfg.Bool("s3.path.style.access.enabled")
		// The worker retries, and shows the cause while it does.
		o.Retryer = aws.NopRetryer{}
		o.DisableLogOutputChecksumValidationSkipped = true
		o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenSupported
		if address := cfg["store.url"]; address != "" {
			o.BaseEndpoint = &address
			// Many other stores do not take the SDK's trailing checksums.
			o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		}
	})
	s := &store{client, awss3.PutObjectInput{
		Bucket: aws.String(cfg["s3.bucket.name"]), ServerSideEncryption: types.ServerSideEncryption(cfg["s3.ssea.name"]), ACL: types.ObjectCannedACL(cfg["s3.acl.canned"]),
	}}
	if key := cfg["s3.sse.kms.key.id"]; key != "" {
		s.template.SSEKMSKeyId = &key
	}
	return s, nil
}

// get returns an empty tag if there is no such object.
func (s *store) get(ctx context.Context, key string) (body []byte, tag string, _ error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	timer := time.AfterFunc(requestTimeout, cancel)
	defer timer.Stop()
	out, err := s.client.GetObject(ctx, &awss3.GetObjectInput{Bucket: s.template.Bucket, Key: &key})
	if errorCode(err) == "NoSuchKey" {
		return nil, "", nil
	} else if err != nil {
		return nil, "", s.explain(key, err)
	}
	defer func() { _ = out.Body.Close() }()
	timer.Reset(timeFor(aws.ToInt64(out.ContentLength)))
	if body, err = io.ReadAll(io.LimitReader(out.Body, maxLedgerBytes)); err != nil {
		return nil, "", s.explain(key, err)
	}
	return tagged(body, out.ETag)
}

func (s *store) put(ctx context.Context, key string, body []byte) error {
	_, err := s.upload(ctx, s.template, key, body)
	return s.explain(key, err)
}

// swap writes an object only if it still has this tag, or still does not exist, and returns its new tag.
func (s *store) swap(ctx context.Context, key, tag string, body []byte) (string, error) {
	in := s.template
	if tag == "" {
		in.IfNoneMatch = aws.String("*")
	} else {
		in.IfMatch = &tag
	}
	out, err := s.upload(ctx, in, key, body)
	switch errorCode(err) {
	case "PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey":
		return "", connect.Retry(fmt.Errorf("%s has changed, perhaps by a task that had this partition before; reading it again", key))
	case "NotImplemented":
		err = fmt.Errorf("the store must support If-Match and If-None-Match on PUT: %w", err)
	}
	if err != nil {
		return "", s.explain(key, err)
	}
	_, tag, err = tagged(nil, out.ETag)
	return tag, err
}

func (s *store) upload(ctx context.Context, in awss3.PutObjectInput, key string, body []byte) (*awss3.PutObjectOutput, error) {
	ctx, cancel := context.WithTimeout(ctx, timeFor(int64(len(body))))
	defer cancel()
	in.Key, in.Body = &key, bytes.NewReader(body)
	return s.client.PutObject(ctx, &in)
}

func timeFor(size int64) time.Duration {
	return requestTimeout + time.Duration(min(size, maxLedgerBytes)/slowestRate)*time.Second
}

func tagged(body []byte, tag *string) ([]byte, string, error) {
	if aws.ToString(tag) == "" {
		return nil, "", errors.New("the store's reply has no ETag: check that store.url is the address of its S3 API")
	}
	return body, *tag, nil
}

func errorCode(err error) string {
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return api.ErrorCode()
	}
	return ""
}

func (s *store) explain(key string, err error) error {
	if err == nil {
		return nil
	}
	err = fmt.Errorf("s3://%s/%s: %w", *s.template.Bucket, key, err)
	switch errorCode(err) {
	case "RequestTimeout", "ExpiredToken", "OperationAborted", "BadDigest", "IncompleteBody":
		return connect.Retry(err)
	case "NotImplemented":
		return err
	}
	if reply, ok := errors.AsType[*awshttp.ResponseError](err); ok {
		switch status := reply.HTTPStatusCode(); {
		case status == http.StatusForbidden:
			return fmt.Errorf("%w (check the credentials, which need s3:PutObject, s3:GetObject and s3:ListBucket)", err)
		case status == http.StatusRequestTimeout || status == http.StatusTooManyRequests:
		case status >= http.StatusMultipleChoices && status < http.StatusInternalServerError:
			return fmt.Errorf("%w (check s3.bucket.name, s3.region and store.url)", err)
		}
	}
	return connect.Retry(err)
}
