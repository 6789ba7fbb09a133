package cli

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/record"
)

func TestLogDumpDecodesTheTransactionsTopic(t *testing.T) {
	key := (&kmsg.TxnMetadataKey{TransactionalID: "x\x1b"}).AppendTo(nil)
	value := kmsg.NewTxnMetadataValue()
	value.ProducerID, value.ProducerEpoch, value.TimeoutMillis, value.StartTimestamp = 7, 2, 60_000, -1
	empty := value.AppendTo(nil)
	value.Version, value.State, value.StartTimestamp, value.NextProducerID, value.ClientTransactionVersion = 1, kmsg.TransactionStatePrepareCommit, 1000, 8, 2
	value.Topics = []kmsg.TxnMetadataValueTopic{{Topic: "t", Partitions: []int32{0, 2}}}
	ending := value.AppendTo(nil)

	dir := filepath.Join(t.TempDir(), admin.TxnTopic+"-7")
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	writeDumpFile(t, filepath.Join(dir, "0.log"), dumpTestBatch(t, 0, record.BuildOptions{},
		record.Record{Key: key, Value: empty}, record.Record{Key: key, Value: ending}, record.Record{Key: key},
		record.Record{Key: []byte{0, 9, 0, 0}}, record.Record{Key: key, Value: ending[:4]}, record.Record{Key: key, Value: append([]byte{0, 2}, ending[2:]...)}, record.Record{}))

	execute(t, nil, "log", "dump", "--records", dir).shows(
		`transactional-id="x\x1b" state=Empty producer=7 epoch=2 timeout-ms=60000 started=- partitions="" transaction-version=0 offset=1`,
		`state=PrepareCommit producer=7 epoch=2 timeout-ms=60000 started=1970-01-01T00:00:01.000Z partitions="t:0,2" transaction-version=2 next-producer=8`,
		`transactional-id="x\x1b" deleted`, `key="\x00\t\x00\x00" value=null`, `value="\x00\x01\x00\x00"`, `value="\x00\x02\x00`, `key=null value=null`,
	).ok()
	execute(t, nil, "log", "dump", "--records", "--json", dir).shows(
		`"transaction":{"state":"PrepareCommit","producer_id":7,"producer_epoch":2,"timeout_ms":60000,"partitions":{"t":[0,2]}`,
		`"decoded":{"type":"transaction","transactional_id":"x\u001b"}`, `"key":null,"value":null,"headers":[]}`,
	).ok()
}
