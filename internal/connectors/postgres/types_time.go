package postgres

import (
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/klamm-io/klamm/connect"
)

// What Debezium gives for an infinite timestamp, in any unit.
const (
	latestTimestamp   = 9223372036825200000
	earliestTimestamp = -9223372036832400000
)

const secondsPerDay = 24 * 60 * 60

func mapTime(o *options, t dataType) mapping {
	mode := o.Config["time.precision.mode"]
	name := func(kafka, debezium string) string {
		if mode == "connect" {
			return kafka
		}
		return "io.debezium.time." + debezium
	}
	millis := mode == "connect" || t.modifier >= 0 && t.modifier <= 3
	switch {
	case t.name == "date":
		return mapInstant(name(connect.Date, "Date"), connect.Int32(math.MinInt32), connect.Int32(math.MaxInt32),
			func(at time.Time) connect.Value { return connect.Int32(at.Unix() / secondsPerDay) })
	case t.name == "timestamptz":
		return mapInstant("io.debezium.time.ZonedTimestamp", connect.String("-infinity"), connect.String("infinity"), func(at time.Time) connect.Value {
			text := at.Format("2006-01-02T15:04:05.000000Z")
			if at.Year() > 9999 {
				text = "+" + text
			}
			return connect.String(text)
		})
	case t.name == "timestamp" && millis:
		return mapInstant(name(connect.Timestamp, "Timestamp"), connect.Int64(earliestTimestamp), connect.Int64(latestTimestamp),
			func(at time.Time) connect.Value { return connect.Int64(at.UnixMilli()) })
	case t.name == "timestamp":
		return mapInstant("io.debezium.time.MicroTimestamp", connect.Int64(earliestTimestamp), connect.Int64(latestTimestamp), func(at time.Time) connect.Value {
			// PostgreSQL's last 30 years do not fit.
			return connect.Int64(min(at.Unix(), latestTimestamp/1_000_000)*1e6 + int64(at.Nanosecond()/1e3))
		})
	case t.name == "timetz":
		return mapClock("io.debezium.time.ZonedTime", func(d time.Duration) connect.Value {
			return connect.String(time.Time{}.Add(d).Format("15:04:05.999999Z"))
		})
	case millis && mode != "adaptive_time_microseconds":
		return mapClock(name(connect.Time, "Time"), func(d time.Duration) connect.Value { return connect.Int32(d.Milliseconds()) })
	}
	return mapClock("io.debezium.time.MicroTime", func(d time.Duration) connect.Value { return connect.Int64(d.Microseconds()) })
}

func mapInstant(name string, earliest, latest connect.Value, convert func(time.Time) connect.Value) mapping {
	return mapping{schema: named(latest.Type(), name), parse: func(text string) (connect.Value, error) {
		switch text {
		case "-infinity":
			return earliest, nil
		case "infinity":
			return latest, nil
		}
		at, err := parseInstant(text)
		return convert(at), err
	}}
}

func mapClock(name string, convert func(time.Duration) connect.Value) mapping {
	return mapping{schema: named(convert(0).Type(), name), parse: func(text string) (connect.Value, error) {
		d, err := parseClock(text)
		return convert(d), err
	}}
}

// parseInstant reads a date with or without a time. Package time takes neither BC nor years of five digits.
func parseInstant(text string) (time.Time, error) {
	text, bc := strings.CutSuffix(text, " BC")
	date, clock, timed := strings.Cut(text, " ")
	n, err := threeNumbers(date, "-")
	if bc {
		n[0] = 1 - n[0]
	}
	var d time.Duration
	if timed && err == nil {
		d, err = parseClock(clock)
	}
	return time.Date(n[0], time.Month(n[1]), n[2], 0, 0, 0, 0, time.UTC).Add(d), err
}

// parseClock reads the likes of 24:00:00 and 10:20:30.5-03:30 as the time since midnight in UTC.
func parseClock(text string) (time.Duration, error) {
	if i := strings.IndexAny(text, "+-"); i >= 0 {
		local, err := parseLocalClock(text[:i])
		if err != nil {
			return 0, err
		}
		zone, err := parseLocalClock(text[i+1:])
		if text[i] == '-' {
			zone = -zone
		}
		return local - zone, err
	}
	return parseLocalClock(text)
}

func parseLocalClock(text string) (time.Duration, error) {
	text, fraction, _ := strings.Cut(text, ".")
	n, err := threeNumbers(text, ":")
	micros, fault := strconv.Atoi((fraction + "000000")[:6])
	if err != nil || fault != nil {
		return 0, errSyntax
	}
	return time.Duration(n[0]*3600+n[1]*60+n[2])*time.Second + time.Duration(micros)*time.Microsecond, nil
}

// threeNumbers reads one to three, and gives 0 for the rest.
func threeNumbers(text, separator string) (n [3]int, err error) {
	for i, part := range strings.SplitN(text, separator, len(n)) {
		if n[i], err = strconv.Atoi(part); err != nil {
			return n, errSyntax
		}
	}
	return n, nil
}

var (
	intervalSyntax = regexp.MustCompile(`^P(?:(-?\d{1,19})Y)?(?:(-?\d{1,19})M)?(?:(-?\d{1,19})D)?(?:T(?:(-?\d{1,19})H)?(?:(-?\d{1,19})M)?(?:(-?\d{1,19}(?:\.\d{1,6})?)S)?)?$`)
	// intervalMicros has the length of each unit, with Debezium's year of 365.25 days.
	intervalMicros = [...]int64{365.25 * secondsPerDay * 1e6, 365.25 / 12 * secondsPerDay * 1e6, secondsPerDay * 1e6, 3600e6, 60e6, 1e6}
)

func mapInterval(o *options) mapping {
	schema, asText := named(connect.TypeInt64, "io.debezium.time.MicroDuration"), o.Config["interval.handling.mode"] == "string"
	if asText {
		schema = named(connect.TypeString, "io.debezium.time.Interval")
	}
	return mapping{schema: schema, parse: func(text string) (connect.Value, error) {
		parts := intervalSyntax.FindStringSubmatch(text)
		if parts == nil && asText {
			return connect.String(text), nil // An infinity.
		}
		sum, amounts := new(big.Rat), make([]any, len(intervalMicros))
		for i := 1; i < len(parts); i++ {
			amounts[i-1] = "0"
			if amount, ok := new(big.Rat).SetString(parts[i]); ok {
				amounts[i-1] = parts[i]
				sum.Add(sum, amount.Mul(amount, big.NewRat(intervalMicros[i-1], 1)))
			}
		}
		switch {
		case asText:
			return connect.String(fmt.Sprintf("P%sY%sM%sDT%sH%sM%sS", amounts[0], amounts[1], amounts[2], amounts[3], amounts[4], amounts[5])), nil
		case parts == nil || !sum.Num().IsInt64():
			return nil, fmt.Errorf("%w, and needs interval.handling.mode=string", errSyntax)
		}
		return connect.Int64(sum.Num().Int64()), nil
	}}
}
