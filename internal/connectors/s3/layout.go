package s3

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // A container often has no zones of its own.
	"unicode/utf8"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/internal/connectors/vet"
	"github.com/klamm-io/klamm/internal/javatime"
)

const (
	maxKeyBytes = 1024
	// maxNameBytes is the limit of the stores and readers that map keys to files.
	maxNameBytes = 255
)

// layout names objects.
type layout struct {
	prefix, delim, fileDelim string
	width                    int
	// At most one of fields and pattern is set.
	fields               []string
	pattern              *javatime.Pattern
	duration             time.Duration
	zone                 *time.Location
	extractor, timeField string
}

func newLayout(cfg connect.Config) (*layout, error) {
	l := &layout{
		delim: cfg["directory.delim"], fileDelim: cfg["file.delim"], width: int(cfg.Int("filename.offset.zero.pad.width")),
		extractor: cfg["timestamp.extractor"], timeField: cfg["timestamp.field"],
	}
	if l.delim == "" {
		return nil, vet.Fault("directory.delim", "must not be empty")
	} else if l.fileDelim == "" || strings.ContainsAny(l.fileDelim, "0123456789") {
		return nil, vet.Fault("file.delim", "must not be empty or have digits, or two objects could get one name")
	}
	if dir := strings.Trim(strings.TrimSpace(cfg["topics.dir"]), "/"); dir != "" {
		if err := checkKey(dir, l.delim); err != nil {
			return nil, vet.Fault("topics.dir", "%w", err)
		}
		l.prefix = dir + l.delim
	}
	var err error
	if l.zone, err = time.LoadLocation(cfg["timezone"]); err != nil {
		return nil, vet.Fault("timezone", "must be a name such as UTC or Europe/Vienna")
	}
	pattern := "'year'=YYYY'" + l.delim + "month'=MM'" + l.delim + "day'=dd"
	switch cfg["partitioner.class"] {
	case byField:
		if l.fields = cfg.List("partition.field.name"); len(l.fields) == 0 {
			return nil, vet.Fault("partition.field.name", "is required by FieldPartitioner")
		}
		return l, nil
	case byDay:
		l.duration = 24 * time.Hour
	case byHour:
		l.duration, pattern = time.Hour, pattern+"'"+l.delim+"hour'=HH"
	case byTime:
		if l.duration, pattern = cfg.Millis("partition.duration.ms"), cfg["path.format"]; l.duration <= 0 {
			return nil, vet.Fault("partition.duration.ms", "must be more than 0 for TimeBasedPartitioner")
		} else if pattern == "" {
			return nil, vet.Fault("path.format", "is required by TimeBasedPartitioner")
		}
	default:
		return l, nil
	}
	return l, l.setPattern(pattern, cfg["locale"])
}

func (l *layout) setPattern(pattern, locale string) (err error) {
	english := slices.Contains([]string{"", "en", "us"}, strings.ToLower(locale[:min(2, len(locale))]))
	for i, part := range strings.Split(pattern, "'") {
		if quoted := i%2 == 1; !quoted && !english && (strings.Contains(part, "MMM") || strings.ContainsAny(part, "Eaz")) {
			return vet.Fault("locale", "must be English, since path.format has names of months, days or the like")
		}
	}
	if l.pattern, err = javatime.Compile(pattern); err == nil {
		err = checkKey(l.timeDirectory(0), l.delim)
	}
	if err != nil {
		return vet.Fault("path.format", "%w", err)
	}
	return nil
}

// key has the topic that the record was read from, since with a transformed one two records could have the same name.
func (l *layout) key(dir string, id connect.TopicPartition, offset int64) string {
	return fmt.Sprintf("%s%s%s%s%s%d%s%0*d", l.prefix, dir, l.delim, id.Topic, l.fileDelim, id.Partition, l.fileDelim, l.width, offset)
}

// ledgerKey has a directory that starts with an underscore, which query engines skip.
func (l *layout) ledgerKey(connector string, id connect.TopicPartition) string {
	return fmt.Sprintf("%s_klamm%sconnector=%s%s%s+%d", l.prefix, l.delim, l.escape(connector), l.delim, id.Topic, id.Partition)
}

func (l *layout) directory(r connect.SinkRecord, millis int64) (string, error) {
	dir := l.escape(r.Topic)
	if l.pattern != nil {
		return dir + l.delim + l.timeDirectory(millis), nil
	} else if l.fields == nil {
		return dir + l.delim + "partition=" + strconv.Itoa(int(r.Origin.Partition)), nil
	}
	for _, name := range l.fields {
		d, found := field(r.Value, name)
		if !found {
			return "", fmt.Errorf("the value has no field %s, which partition.field.name names", name)
		}
		text := "null"
		switch v := d.Value.(type) {
		case nil:
		case connect.String, connect.Bool, connect.Int8, connect.Int16, connect.Int32, connect.Int64:
			text = fmt.Sprint(v)
		default:
			return "", fmt.Errorf("the field %s is of type %s, but FieldPartitioner takes strings, integers and booleans", name, v.Type())
		}
		dir += l.delim + l.escape(name) + "=" + l.escape(text)
	}
	return dir, nil
}

// timeDirectory rounds on the zone's clock, so that a day starts at its midnight.
func (l *layout) timeDirectory(millis int64) string {
	t := time.UnixMilli(millis).In(l.zone)
	name, ahead := t.Zone()
	step := l.duration.Milliseconds()
	// The zone is fixed, or a change to or from summer time since midnight would move the day.
	start := time.UnixMilli(millis - ((millis+int64(ahead)*1000)%step+step)%step).In(time.FixedZone(name, ahead))
	return strings.TrimSuffix(strings.TrimPrefix(l.pattern.Format(start), l.delim), l.delim)
}

func (l *layout) extract(r connect.Record, now time.Time) (int64, error) {
	switch l.extractor {
	case "Wallclock":
		return now.UnixMilli(), nil
	case "Record":
		if r.Time.IsZero() {
			return 0, errors.New("the record has no timestamp, which timestamp.extractor=Record needs")
		}
		return r.Time.UnixMilli(), nil
	}
	d, _ := field(r.Value, l.timeField)
	switch v := d.Value.(type) {
	case connect.Int64:
		return int64(v), nil
	case connect.Int32:
		if d.Schema != nil && d.Schema.Name == connect.Date {
			return time.Date(1970, 1, 1+int(v), 0, 0, 0, 0, l.zone).UnixMilli(), nil
		}
		return int64(v), nil
	case connect.String:
		for _, form := range []string{time.RFC3339, "2006-01-02T15:04:05", time.DateOnly} {
			if t, err := time.ParseInLocation(form, string(v), l.zone); err == nil {
				return t.UnixMilli(), nil
			}
		}
	}
	return 0, fmt.Errorf("the field %s, which timestamp.field names, must hold milliseconds since 1970 or a time in ISO 8601", l.timeField)
}

// field takes a name with dots for a path, unless a field has that very name.
func field(d connect.Data, name string) (_ connect.Data, found bool) {
	if whole, ok := d.Field(name); ok {
		return whole, true
	}
	for part := range strings.SplitSeq(name, ".") {
		if d, found = d.Field(part); !found {
			break
		}
	}
	return d, found
}

// escape writes as %XX what would change the shape of a key, which is how Hive and Spark expect it.
func (l *layout) escape(text string) string {
	var b strings.Builder
	valid := utf8.ValidString(text)
	for i := range len(text) {
		if c := text[i]; c < ' ' || c == 0x7f || c > 0x7f && !valid || strings.IndexByte(`"#%'*/:=?\{[]^`, c) >= 0 || text[i:min(len(text), i+len(l.delim))] == l.delim {
			fmt.Fprintf(&b, "%%%02X", c)
		} else {
			b.WriteByte(c)
		}
	}
	return b.String()
}

// checkKey finds a key that a store would refuse, before a cut commits to it.
func checkKey(key, delim string) error {
	if len(key) > maxKeyBytes {
		return fmt.Errorf("an object's key would be longer than %d bytes", maxKeyBytes)
	}
	for name := range strings.SplitSeq(strings.ReplaceAll(key, delim, "/"), "/") {
		if name == "" || name == "." || name == ".." || len(name) > maxNameBytes {
			return fmt.Errorf("a part of an object's key would be empty, only dots, or longer than %d bytes", maxNameBytes)
		}
	}
	return nil
}
