// Package s3 is a sink that writes each record once to objects in S3, or in a store like it.
//
// A task queues the records of each Kafka partition, and cuts the queue at one offset into one or
// more objects. It first puts the whole cut, with the objects' bytes, in the partition's ledger
// object, on condition that the ledger is as it last saw it. That write decides the cut. It then
// uploads the objects, and strikes them from the ledger. Whoever finds objects in a ledger uploads
// them, and drops the queued records that the ledger covers. So a key is only ever given the same
// bytes, nothing depends on the clock or on reading a record twice, and a task that has lost its
// partition but runs on can only repeat or extend its successor's work.
package s3

import (
	"context"
	"errors"
	"net/url"
	"strings"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/internal/connectors/vet"
	"github.com/klamm-io/klamm/internal/version"
)

const (
	formatJSON    = "io.confluent.connect.s3.format.json.JsonFormat"
	formatParquet = "io.confluent.connect.s3.format.parquet.ParquetFormat"
	formatBytes   = "io.confluent.connect.s3.format.bytearray.ByteArrayFormat"

	byDefault = "io.confluent.connect.storage.partitioner.DefaultPartitioner"
	byField   = "io.confluent.connect.storage.partitioner.FieldPartitioner"
	byTime    = "io.confluent.connect.storage.partitioner.TimeBasedPartitioner"
	byDay     = "io.confluent.connect.storage.partitioner.DailyPartitioner"
	byHour    = "io.confluent.connect.storage.partitioner.HourlyPartitioner"

	maxBufferBytes = 1 << 30
)

// Plugins returns the sink.
func Plugins() []connect.Plugin {
	info := connect.Info{Class: "io.confluent.connect.s3.S3SinkConnector", Version: version.String(), Settings: settings()}
	return []connect.Plugin{connect.SinkConnector{Connector: connect.Connector{Info: info, Validate: validate}, Open: open}}
}

func settings() []connect.Setting {
	return []connect.Setting{
		{Name: "s3.bucket.name", Required: true, Doc: "The bucket, which must exist."},
		{Name: "s3.region", Default: "us-west-2", Doc: "The bucket's region."},
		{Name: "store.url", Check: checkURL, Doc: "The address of a store other than AWS."},
		{Name: "s3.path.style.access.enabled", Kind: connect.KindBool, Default: "true", Doc: "Whether the bucket goes in the path, not in the host name."},
		{Name: "aws.access.key.id", Doc: "If it is not set, the AWS SDK looks for credentials in its usual places."},
		{Name: "aws.secret.access.key", Kind: connect.KindPassword, Doc: "The secret of aws.access.key.id."},
		{Name: "s3.ssea.name", Choices: []string{"", "AES256", "aws:kms"}, Doc: "Encryption on the server."},
		{Name: "s3.sse.kms.key.id", Doc: "The key for aws:kms."},
		{Name: "s3.acl.canned", Doc: "The canned ACL of each object."},

		{Name: "flush.size", Kind: connect.KindInt, Required: true, Check: vet.Between(1, 1<<31-1), Doc: "How many records of a Kafka partition are written together."},
		{Name: "rotate.interval.ms", Kind: connect.KindLong, Default: "-1", Doc: "The longest span of timestamp.extractor's times that is written together."},
		{Name: "rotate.schedule.interval.ms", Kind: connect.KindLong, Default: "-1", Doc: "Writes what is waiting at each multiple of this since midnight in timezone."},
		{Name: "klamm.buffer.bytes", Kind: connect.KindInt, Default: "67108864", Check: vet.Between(1, maxBufferBytes), Doc: "When a task holds more, it writes its largest partition early."},
		{Name: "behavior.on.null.values", Default: "fail", Choices: []string{"fail", "ignore"}, Doc: "What a record with a null value does."},

		{Name: "format.class", Required: true, Choices: []string{formatJSON, formatParquet, formatBytes}, Doc: "The objects' format."},
		{Name: "s3.compression.type", Default: "none", Choices: []string{"none", "gzip"}, Doc: "For JSON and bytes."},
		{Name: "s3.compression.level", Kind: connect.KindInt, Default: "-1", Check: vet.Between(-1, 9), Doc: "For gzip."},
		{Name: "parquet.codec", Default: "snappy", Choices: []string{"none", "uncompressed", "snappy", "gzip", "brotli", "lz4", "zstd"}, Doc: "For Parquet."},
		{Name: "format.bytearray.extension", Default: ".bin", Doc: "The end of the name of an object of bytes."},
		{Name: "format.bytearray.separator", Doc: `What follows each value of bytes, with escapes such as \t. The default is a line feed.`},

		{Name: "topics.dir", Default: "topics", Doc: "What every key starts with."},
		{Name: "directory.delim", Default: "/", Doc: "What separates the directories in a key."},
		{Name: "file.delim", Default: "+", Doc: "What separates topic, partition and offset in a name."},
		{Name: "filename.offset.zero.pad.width", Kind: connect.KindInt, Default: "10", Check: vet.Between(0, 40), Doc: "The least digits of the offset in a name."},
		{Name: "partitioner.class", Default: byDefault, Choices: []string{byDefault, byField, byTime, byDay, byHour}, Doc: "What picks a record's directory."},
		{Name: "partition.field.name", Kind: connect.KindList, Doc: "The fields of FieldPartitioner."},
		{Name: "partition.duration.ms", Kind: connect.KindLong, Default: "-1", Doc: "The time that a directory of TimeBasedPartitioner covers."},
		{Name: "path.format", Doc: "The date pattern of TimeBasedPartitioner."},
		{Name: "timezone", Default: "UTC", Doc: "The zone of directories and of the schedule."},
		{Name: "timestamp.extractor", Default: "Wallclock", Choices: []string{"Wallclock", "Record", "RecordField"}, Doc: "Where a record's time comes from."},
		{Name: "timestamp.field", Default: "timestamp", Doc: "The field of RecordField."},
	}
}

// unsupported has the settings of Confluent's connector that would change results, with the one value that each may have.
var unsupported = [][2]string{
	{"storage.class", "io.confluent.connect.s3.storage.S3Storage"},
	{"s3.credentials.provider.class", "com.amazonaws.auth.DefaultAWSCredentialsProviderChain"},
	{"schema.compatibility", "NONE"}, {"s3.schema.partition.affix.type", "NONE"}, {"json.decimal.format", "BASE64"},
	{"store.kafka.keys", "false"}, {"store.kafka.headers", "false"}, {"s3.object.tagging", "false"}, {"s3.wan.mode", "false"},
	{"s3.sse.customer.key", ""}, {"s3.proxy.url", ""},
}

func validate(_ context.Context, _ connect.Env, cfg connect.Config) error {
	_, layoutErr := newLayout(cfg)
	_, formatErr := newFormat(cfg)
	faults := []error{layoutErr, formatErr}
	for _, setting := range unsupported {
		if value := strings.TrimSpace(cfg[setting[0]]); value != "" && !strings.EqualFold(value, setting[1]) {
			faults = append(faults, vet.Fault(setting[0], "is not supported: remove it, or set it to %q", setting[1]))
		}
	}
	if (cfg["aws.access.key.id"] == "") != (cfg["aws.secret.access.key"] == "") {
		faults = append(faults, vet.Fault("aws.secret.access.key", "must be set if, and only if, aws.access.key.id is"))
	}
	if cfg["s3.sse.kms.key.id"] != "" && cfg["s3.ssea.name"] != "aws:kms" {
		faults = append(faults, vet.Fault("s3.sse.kms.key.id", "needs s3.ssea.name=aws:kms"))
	}
	return errors.Join(faults...)
}

func checkURL(value string) error {
	if u, err := url.Parse(value); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || u.RawQuery != "" {
		return errors.New("must be an http or https URL with no user, password or query")
	}
	return nil
}
