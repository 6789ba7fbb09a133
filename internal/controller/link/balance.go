package link

import (
	"encoding/json"
	"errors"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
)

const (
	// censusTag is in a heartbeat's reply, and sizesTag in a report.
	censusTag = 10030
	sizesTag  = 10031
	// balanceTag holds a BalanceOrder or a BalanceReport, as JSON.
	balanceTag = 10032
)

// ErrNoBalancing says that a cluster took no notice of an order.
var ErrNoBalancing = errors.New("the cluster does not balance itself")

// BalanceRequest returns a request about reassignments that names no partition, and carries
// an order. So any client library can send it, and it needs the permission that those do.
func BalanceRequest(o controller.BalanceOrder, timeoutMillis int32) kmsg.Request {
	var tags kmsg.Tags
	setJSON(&tags, o)
	if o.Changes() {
		return &kmsg.AlterPartitionAssignmentsRequest{TimeoutMillis: timeoutMillis, AllowReplicationFactorChange: true, UnknownTags: tags}
	}
	return &kmsg.ListPartitionReassignmentsRequest{TimeoutMillis: timeoutMillis, Topics: []kmsg.ListPartitionReassignmentsRequestTopic{}, UnknownTags: tags}
}

// BalanceOrderIn returns the order among a request's tags, or nil.
func BalanceOrderIn(tags *kmsg.Tags) (*controller.BalanceOrder, error) {
	data := tag(tags, balanceTag)
	if data == nil {
		return nil, nil
	}
	var o controller.BalanceOrder
	if err := json.Unmarshal(data, &o); err != nil {
		return &o, kafkaerr.New(kerr.InvalidRequest, "the order to balance is malformed")
	}
	return &o, nil
}

// AnswerBalance puts a report among a response's tags.
func AnswerBalance(tags *kmsg.Tags, r controller.BalanceReport) { setJSON(tags, r) }

// BalanceReportIn reads the response to a BalanceRequest. refused makes the error for its code, or nil.
func BalanceReportIn(resp kmsg.Response, refused func(code int16, message *string) error) (r controller.BalanceReport, err error) {
	var data []byte
	switch resp := resp.(type) {
	case *kmsg.AlterPartitionAssignmentsResponse:
		data, err = tag(&resp.UnknownTags, balanceTag), refused(resp.ErrorCode, resp.ErrorMessage)
	case *kmsg.ListPartitionReassignmentsResponse:
		data, err = tag(&resp.UnknownTags, balanceTag), refused(resp.ErrorCode, resp.ErrorMessage)
	}
	switch {
	case err != nil:
	case data == nil:
		err = ErrNoBalancing
	default:
		err = json.Unmarshal(data, &r)
	}
	return r, err
}

func setJSON[T controller.BalanceOrder | controller.BalanceReport](tags *kmsg.Tags, value T) {
	data, _ := json.Marshal(value) // Both hold only text and whole numbers.
	tags.Set(balanceTag, data)
}

func setSizes(tags *kmsg.Tags, s *controller.Sizes) {
	if s == nil {
		return
	}
	data := kbin.AppendInt64(kbin.AppendInt64(nil, int64(s.Census)), s.Room)
	for key, size := range s.Bytes {
		data = kbin.AppendVarlong(appendKey(data, key), size)
	}
	tags.Set(sizesTag, data)
}

// sizesIn returns nil if the tag is missing or malformed.
func sizesIn(tags *kmsg.Tags) *controller.Sizes {
	// No replica is this large, and the sum of a cluster's cannot overflow.
	const maxBytes = 1 << 43
	in := kbin.Reader{Src: tag(tags, sizesTag)}
	s := &controller.Sizes{Census: uint64(in.Int64()), Room: max(in.Int64(), 0), Bytes: map[metadata.PartitionKey]int64{}}
	for len(in.Src) > 0 && in.Ok() && len(s.Bytes) < controller.MaxSizes {
		key := readKey(&in)
		s.Bytes[key] = min(max(in.Varlong(), 0), maxBytes)
	}
	if !in.Ok() {
		return nil
	}
	return s
}
