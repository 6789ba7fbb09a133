package deadletter

// Cause is why a record became a dead letter.
type Cause int8

// The causes. Unknown is that of a record found Archiving at a load.
const (
	Rejected Cause = iota
	Exhausted
	Unknown
)

// Letter is a record that its group has given up on.
type Letter struct {
	Offset     int64
	Deliveries int16
	Cause      Cause
}
