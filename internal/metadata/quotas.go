package metadata

import (
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"math"
	"net/netip"
	"slices"

	iradix "github.com/hashicorp/go-immutable-radix/v2"

	"github.com/klamm-io/klamm/internal/metadata/metapb"
)

// maxQuotaNameBytes bounds the user or client id that a quota names.
const maxQuotaNameBytes = 1024

// QuotaKind is what a quota limits.
type QuotaKind uint8

// The kinds of quota. The last is for addresses, and the others for users and client ids.
const (
	ProducerByteRate QuotaKind = iota
	ConsumerByteRate
	RequestPercentage
	ControllerMutationRate
	ConnectionCreationRate
)

var quotaKeys = [...]string{"producer_byte_rate", "consumer_byte_rate", "request_percentage", "controller_mutation_rate", "connection_creation_rate"}

// String returns Kafka's key.
func (k QuotaKind) String() string { return quotaKeys[k] }

// ParseQuotaKind is the inverse of String.
func ParseQuotaKind(key string) (QuotaKind, bool) {
	i := slices.Index(quotaKeys[:], key)
	return QuotaKind(max(i, 0)), i >= 0
}

// QuotaValues is indexed by QuotaKind, with zero where there is no quota.
type QuotaValues [len(quotaKeys)]float64

// All yields the quotas that are set.
func (v QuotaValues) All() iter.Seq2[QuotaKind, float64] {
	return func(yield func(QuotaKind, float64) bool) {
		for kind, value := range v {
			if value > 0 && !yield(QuotaKind(kind), value) {
				return
			}
		}
	}
}

// QuotaName is one part of an entity. If it is Set and has no Name, it is the default of its type.
type QuotaName struct {
	Set  bool
	Name string
}

// QuotaEntity is whom quotas are for: a user, a client id or both, or else an address.
type QuotaEntity struct{ User, ClientID, IP QuotaName }

// QuotaPart is a part of an entity as the protocol spells it. Name is nil for the default.
type QuotaPart struct {
	Type string
	Name *string
}

// Part returns the part with one of Kafka's entity types, or nil if there is no such type.
func (e *QuotaEntity) Part(entityType string) *QuotaName {
	switch entityType {
	case "user":
		return &e.User
	case "client-id":
		return &e.ClientID
	case "ip":
		return &e.IP
	}
	return nil
}

// Parts is the inverse of ParseQuotaEntity.
func (e *QuotaEntity) Parts() (parts []QuotaPart) {
	for _, entityType := range []string{"user", "client-id", "ip"} {
		if part := *e.Part(entityType); part.Name != "" {
			parts = append(parts, QuotaPart{entityType, &part.Name})
		} else if part.Set {
			parts = append(parts, QuotaPart{Type: entityType})
		}
	}
	return parts
}

// ParseQuotaEntity checks an entity, and gives an address its one spelling.
func ParseQuotaEntity(parts []QuotaPart) (e QuotaEntity, err error) {
	for _, p := range parts {
		switch part := e.Part(p.Type); {
		case part == nil:
			return e, fmt.Errorf("the entity type %q is not user, client-id or ip", p.Type)
		case part.Set:
			return e, fmt.Errorf("the entity has more than one %s", p.Type)
		case p.Name == nil:
			part.Set = true
		case *p.Name == "" || len(*p.Name) > maxQuotaNameBytes:
			return e, fmt.Errorf("the entity's %s must have 1 to %d bytes", p.Type, maxQuotaNameBytes)
		default:
			*part = QuotaName{Set: true, Name: *p.Name}
		}
	}
	if e.IP.Set == (e.User.Set || e.ClientID.Set) {
		return e, errors.New("an entity has a user, a client-id or both, or else an ip")
	}
	if e.IP.Name != "" {
		e.IP.Name, err = QuotaAddress(e.IP.Name)
	}
	return e, err
}

// QuotaAddress returns the spelling of an address under which its quota is kept.
func QuotaAddress(name string) (string, error) {
	addr, err := netip.ParseAddr(name)
	if err != nil {
		return name, fmt.Errorf("%q is not an IP address, and host names are not resolved", name)
	}
	return addr.Unmap().WithZone("").String(), nil
}

func (e *QuotaEntity) appendKey(key []byte) []byte {
	for _, part := range [...]QuotaName{e.User, e.ClientID, e.IP} {
		if part.Set {
			key = append(binary.AppendUvarint(key, uint64(len(part.Name))+1), part.Name...)
		} else {
			key = append(key, 0)
		}
	}
	return key
}

// Quotas is the immutable set of an image's quotas. The zero value is empty.
type Quotas struct{ tree *iradix.Tree[quotaEntry] }

type quotaEntry struct {
	entity QuotaEntity
	values QuotaValues
}

// Empty reports whether no quota is set.
func (q Quotas) Empty() bool { return q.tree == nil }

// Len returns the number of entities that have a quota.
func (q Quotas) Len() int {
	if q.Empty() {
		return 0
	}
	return q.tree.Len()
}

// Of returns the quotas of exactly one entity.
func (q Quotas) Of(e QuotaEntity) QuotaValues {
	if q.Empty() || len(e.User.Name) > maxQuotaNameBytes || len(e.ClientID.Name) > maxQuotaNameBytes {
		return QuotaValues{}
	}
	var buffer [128]byte
	entry, _ := q.tree.Get(e.appendKey(buffer[:0]))
	return entry.values
}

// All yields the entities and their quotas, always in the same order.
func (q Quotas) All() iter.Seq2[QuotaEntity, QuotaValues] {
	return func(yield func(QuotaEntity, QuotaValues) bool) {
		if !q.Empty() {
			q.tree.Root().Walk(func(_ []byte, e quotaEntry) (stop bool) { return !yield(e.entity, e.values) })
		}
	}
}

// With returns a set in which an entity has these quotas and no others.
func (q Quotas) With(e QuotaEntity, values QuotaValues) Quotas {
	if q.Empty() {
		q.tree = iradix.New[quotaEntry]()
	}
	if values == (QuotaValues{}) {
		q.tree, _, _ = q.tree.Delete(e.appendKey(nil))
	} else {
		q.tree, _, _ = q.tree.Insert(e.appendKey(nil), quotaEntry{e, values})
	}
	if q.tree.Len() == 0 {
		return Quotas{}
	}
	return q
}

// QuotasRecord replaces all quotas of an entity.
func QuotasRecord(e QuotaEntity, values QuotaValues) *Record {
	r := new(metapb.ClientQuotas)
	for _, p := range e.Parts() {
		part := &metapb.QuotaEntity{Type: p.Type}
		if p.Name != nil {
			part.Name = []byte(*p.Name)
		}
		r.Entity = append(r.Entity, part)
	}
	for kind, value := range values.All() {
		r.Values = append(r.Values, &metapb.QuotaValue{Key: kind.String(), Value: value})
	}
	return &Record{Kind: &metapb.Record_ClientQuotas{ClientQuotas: r}}
}

func (e *editor) quotas(r *metapb.ClientQuotas) error {
	parts := make([]QuotaPart, len(r.GetEntity()))
	for i, p := range r.GetEntity() {
		if parts[i].Type = p.GetType(); p.GetName() != nil {
			parts[i].Name = new(string(p.GetName()))
		}
	}
	entity, err := ParseQuotaEntity(parts)
	if err != nil {
		return err
	}
	var values QuotaValues
	for _, v := range r.GetValues() {
		kind, known := ParseQuotaKind(v.GetKey())
		if value := v.GetValue(); !known || value <= 0 || math.IsNaN(value) {
			return fmt.Errorf("the quota %s=%g is not valid, or is from a newer release", v.GetKey(), value)
		}
		values[kind] = v.GetValue()
	}
	e.Image.Quotas = e.Image.Quotas.With(entity, values)
	return nil
}
