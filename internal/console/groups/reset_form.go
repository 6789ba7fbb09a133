package groups

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/console/web"
)

// parseReset reads where to, and in which topic.
func parseReset(form url.Values) (reset admin.Reset, _ error) {
	if topic := form.Get("topic"); topic != "" {
		reset.Topics = []string{topic}
	}
	value := strings.TrimSpace(form.Get("value"))
	number, notNumber := strconv.ParseInt(strings.ReplaceAll(value, ",", ""), 10, 64)
	switch to := form.Get("to"); to {
	case "start", "end":
		if value != "" {
			return reset, web.Invalid("The %s takes no value. Clear %q, or choose a time, an offset or a shift.", to, value)
		}
		origin, _ := web.ParseOrigin(to)
		reset.Target = &origin
	case "time":
		origin, ok := web.ParseOrigin(value)
		if !ok || origin.Kind != admin.FromTime {
			return reset, web.Invalid("Give a time such as 2026-01-31 09:30, or an age such as 15m, 2h or 7d, not %q.", value)
		}
		reset.Target = &origin
	case "offset":
		if notNumber != nil || number < 0 {
			return reset, web.Invalid("Give an offset, which is a whole number from 0, not %q.", value)
		}
		reset.Target = &admin.Origin{Kind: admin.FromOffset, Value: number}
	case "shift":
		if notNumber != nil {
			return reset, web.Invalid("Give a shift, such as 10 to go forward or -10 to go back, not %q.", value)
		}
		reset.Shift = number
	default:
		return reset, web.Invalid("A reset goes to start, end, time, offset or shift, not %q.", to)
	}
	return reset, nil
}

// noOffset stands in a plan for the old offset of a partition that has none.
const noOffset = -1

// encodePlan writes four words for each move: topic, partition, old offset and new. No topic's name has a space.
func encodePlan(moves []admin.OffsetMove) string {
	words := make([]string, len(moves))
	for i, m := range moves {
		old := int64(noOffset)
		if m.Old != nil {
			old = *m.Old
		}
		words[i] = fmt.Sprint(m.Topic, " ", m.Partition, old, m.New)
	}
	return strings.Join(words, " ")
}

// decodePlan need not prove that a plan is ours: the caller could commit any offsets that it may hold.
func decodePlan(plan string) (moves []admin.OffsetMove, _ error) {
	for text := strings.NewReader(plan); text.Len() > 0 || len(moves) == 0; {
		var m admin.OffsetMove
		var old int64
		if _, err := fmt.Fscan(text, &m.Topic, &m.Partition, &old, &m.New); err != nil || m.Partition < 0 || m.New < 0 || len(moves) == maxMoves {
			return nil, web.Invalid("Nothing was reset, since the form does not hold a preview's offsets. Preview it again.")
		}
		m.Old = admin.IfSet(old)
		moves = append(moves, m)
	}
	return moves, nil
}
