package window

// Holder is who holds the lock of a record.
type Holder struct{ Member string }

// The types of acknowledgement, as on the wire.
const (
	Gap int8 = iota
	Accept
	Release
	Reject
	Renew
)

// Ack is a holder's word on a run of offsets: one type for all, or one for each.
type Ack struct {
	First, Last int64
	Types       []int8
}

// Acquired is a run of offsets that a fetch has locked. Deliveries includes this one.
type Acquired struct {
	First, Last int64
	Deliveries  int16
}

// Totals counts records by what happened to them. Released includes those of a
// holder that left, and Archived those that were rejected or out of deliveries.
type Totals struct {
	Accepted, Released, Rejected, Expired, Redelivered, Archived, DeadLettered int64
}
