package audit

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/metadata"
)

// Kind is what an event is about.
type Kind string

// The kinds of event.
const (
	Login  Kind = "login"
	Denial Kind = "denial"
	Change Kind = "change"
	// gap stands for events that were not recorded.
	gap Kind = "gap"
)

// maxTextBytes bounds each text of an event, since strangers choose some of them.
const maxTextBytes = 4 << 10

// Event is one thing that a caller did or tried. Its JSON form is the record.
type Event struct {
	Kind      Kind           `json:"event"`
	Principal auth.Principal `json:"principal,omitempty"`
	// Claimed is the name that a failed login gave.
	Claimed   string `json:"claimed_user,omitempty"`
	Address   string `json:"address,omitempty"`
	Listener  string `json:"listener,omitempty"`
	Mechanism string `json:"mechanism,omitempty"`
	TokenID   string `json:"token_id,omitempty"`
	Request   string `json:"request,omitempty"`
	Operation string `json:"operation,omitempty"`
	Resource  string `json:"resource,omitempty"`
	Detail    string `json:"detail,omitempty"`
	// Error is empty if the attempt succeeded.
	Error string `json:"error,omitempty"`
}

// By returns an event that names its caller.
func By(kind Kind, who *auth.Identity) Event {
	e := Event{Kind: kind, Principal: who.Principal, Listener: who.Listener, Mechanism: who.Mechanism, TokenID: who.TokenID}
	if who.Addr.IsValid() {
		e.Address = who.Addr.String()
	}
	return e
}

// Cluster is the resource that stands for the whole cluster.
const Cluster = "CLUSTER:" + metadata.ClusterResource

// Resource names what an event is about.
func Resource(kind kmsg.ACLResourceType, name string) string { return kind.String() + ":" + name }

// clipped also copies the texts, which may point into a request that is about to be reused.
func (e Event) clipped() Event {
	for _, text := range [...]*string{(*string)(&e.Principal), &e.Claimed, &e.Mechanism, &e.Resource, &e.Detail, &e.Error} {
		if len(*text) > maxTextBytes {
			*text = (*text)[:maxTextBytes] + "…"
		}
		*text = strings.Clone(*text)
	}
	return e
}

// encode returns one line of JSON. count is 0 for an event that stands only for itself.
func (e Event) encode(now time.Time, node int32, count int) []byte {
	line, _ := json.Marshal(struct { // Nothing here can fail to marshal.
		Time time.Time `json:"time"`
		Node int32     `json:"node"`
		Event
		Count int `json:"count,omitempty"`
	}{now.UTC(), node, e, count})
	return line
}
