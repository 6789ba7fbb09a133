package controller

import (
	"math"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
)

const (
	// maxQuotaEntities bounds what every node holds in memory.
	maxQuotaEntities = 50_000
	// wholeEnough is the fraction that a quota of bytes or connections may have.
	wholeEnough = 1e-6
)

// AlterQuotas changes the quotas of entities.
type AlterQuotas struct {
	Changes      []QuotaChange
	ValidateOnly bool
}

// QuotaChange succeeds or fails as one.
type QuotaChange struct {
	Entity []metadata.QuotaPart
	Ops    []QuotaOp
}

// QuotaOp sets or removes one quota.
type QuotaOp struct {
	Key    string
	Value  float64
	Remove bool
}

// Decide implements Decision.
func (r AlterQuotas) Decide(s State) ([]*metadata.Record, []error) {
	results, entities := make([]error, len(r.Changes)), make([]metadata.QuotaEntity, len(r.Changes))
	mentions := map[metadata.QuotaEntity]int{}
	for i, c := range r.Changes {
		if entity, err := metadata.ParseQuotaEntity(c.Entity); err != nil {
			results[i] = kafkaerr.New(kerr.InvalidRequest, "%w", err)
		} else {
			entities[i], results[i] = entity, needSecured(s.Image, "a quota")
			mentions[entity]++
		}
	}
	var records []*metadata.Record
	room := maxQuotaEntities - s.Image.Quotas.Len()
	for i, entity := range entities {
		if results[i] != nil {
			continue
		}
		old := s.Image.Quotas.Of(entity)
		values, err := r.Changes[i].apply(entity, old)
		isNew := old == metadata.QuotaValues{}
		switch {
		case mentions[entity] > 1:
			results[i] = kafkaerr.New(kerr.InvalidRequest, "the request names this entity more than once")
		case err != nil || values == old:
			results[i] = err
		case isNew && room <= 0:
			results[i] = kafkaerr.New(kerr.PolicyViolation, "at most %d entities can have quotas", maxQuotaEntities)
		default:
			if records = append(records, metadata.QuotasRecord(entity, values)); isNew {
				room--
			}
		}
	}
	if r.ValidateOnly {
		return nil, results
	}
	return records, results
}

func (c QuotaChange) apply(entity metadata.QuotaEntity, values metadata.QuotaValues) (metadata.QuotaValues, error) {
	mentions := countBy(c.Ops, func(op QuotaOp) string { return op.Key })
	for _, op := range c.Ops {
		kind, known := metadata.ParseQuotaKind(op.Key)
		switch {
		case mentions[op.Key] > 1:
			return values, kafkaerr.New(kerr.InvalidRequest, "the quota %q is given more than once", op.Key)
		case op.Remove && known:
			values[kind] = 0
		case op.Remove:
		case !known || entity.IP.Set != (kind == metadata.ConnectionCreationRate):
			return values, kafkaerr.New(kerr.InvalidRequest, "%q is not a quota of this type of entity", op.Key)
		default:
			if err := checkQuota(kind, op.Value); err != nil {
				return values, err
			}
			values[kind] = op.Value
		}
	}
	return values, nil
}

func checkQuota(kind metadata.QuotaKind, value float64) error {
	highest := float64(math.MaxInt64)
	switch {
	case value <= 0 || math.IsNaN(value) || math.IsInf(value, 0):
		return kafkaerr.New(kerr.InvalidRequest, "%s must be a number above 0, not %g", kind, value)
	case kind == metadata.RequestPercentage || kind == metadata.ControllerMutationRate:
		return nil
	case kind == metadata.ConnectionCreationRate:
		highest = math.MaxInt32
	}
	if value < 1 || value > highest || math.Mod(value, 1) > wholeEnough {
		return kafkaerr.New(kerr.InvalidRequest, "%s must be a whole number from 1 to %.0f, not %g", kind, highest, value)
	}
	return nil
}
