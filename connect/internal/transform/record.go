package transform

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/connect/internal/convert"
	"github.com/klamm-io/klamm/connect/internal/settings"
	"github.com/klamm-io/klamm/internal/javatime"
)

type test = func(*connect.Record) bool

// recordPlugins are those that have no forms for key and value.
func recordPlugins() []connect.Plugin {
	info := func(name string, declared ...connect.Setting) connect.Info {
		return connect.Info{Class: kafkaPackage + name, Settings: declared}
	}
	text := func(name, doc string) connect.Setting { return required(name, connect.KindString, doc) }
	return []connect.Plugin{
		connect.Transform{Info: info("Filter"), New: func(connect.Config) (apply, error) {
			return func(*connect.Record) (bool, error) { return false, nil }, nil
		}},
		connect.Transform{Info: info("DropHeaders", required("headers", connect.KindList, "The headers to drop.")), New: dropHeaders},
		connect.Transform{Info: info("InsertHeader", text("header", "The header's name."), text("value.literal", "Its value.")), New: func(cfg connect.Config) (apply, error) {
			value := convert.Infer(cfg["value.literal"])
			return func(r *connect.Record) (bool, error) { addHeader(r, cfg["header"], value); return true, nil }, nil
		}},
		connect.Transform{Info: info("RegexRouter", text("regex", "A pattern of whole topics."), text("replacement", "The new topic, with $1 or ${name} for a group.")), New: regexRouter},
		connect.Transform{Info: info("TimestampRouter",
			connect.Setting{Name: "topic.format", Default: "${topic}-${timestamp}", Doc: "The new topic."},
			connect.Setting{Name: "timestamp.format", Default: "yyyyMMdd", Doc: "The date pattern of ${timestamp}, in UTC."}), New: timestampRouter},
		connect.Transform{Info: info("ValueToKey", required("fields", connect.KindList, "The fields of the value that make the key."), nullSetting), New: valueToKey},
		connect.Predicate{Info: info("predicates.TopicNameMatches", text("pattern", "A pattern of whole topics.")), New: func(cfg connect.Config) (test, error) {
			re, err := settings.WholeMatch(cfg["pattern"])
			if err != nil {
				return nil, settings.Fault("pattern", "%w", err)
			}
			return func(r *connect.Record) bool { return re.MatchString(r.Topic) }, nil
		}},
		connect.Predicate{Info: info("predicates.HasHeaderKey", text("name", "The header's name.")), New: func(cfg connect.Config) (test, error) {
			return func(r *connect.Record) bool {
				return slices.ContainsFunc(r.Headers, func(h connect.Header) bool { return h.Key == cfg["name"] })
			}, nil
		}},
		connect.Predicate{Info: info("predicates.RecordIsTombstone"), New: func(connect.Config) (test, error) {
			return func(r *connect.Record) bool { return r.Value.Value == nil }, nil
		}},
	}
}

func dropHeaders(cfg connect.Config) (apply, error) {
	names := cfg.List("headers")
	return func(r *connect.Record) (bool, error) {
		r.Headers = slices.DeleteFunc(slices.Clone(r.Headers), func(h connect.Header) bool { return slices.Contains(names, h.Key) })
		return true, nil
	}, nil
}

var javaReference = regexp.MustCompile(`\\.|\$\{\w+\}|\$\d*`)

// goTemplate rewrites Java's replacement, in which $1_a is group 1 and a backslash quotes.
func goTemplate(re *regexp.Regexp, replacement string) (template string, err error) {
	template = javaReference.ReplaceAllStringFunc(replacement, func(ref string) string {
		if ref[0] == '\\' {
			return strings.ReplaceAll(ref[1:], "$", "$$")
		}
		if strings.HasPrefix(ref, "${") && re.SubexpIndex(strings.Trim(ref, "${}")) >= 0 {
			return ref
		}
		for end := len(ref); end > 1; end-- {
			if n, bad := strconv.Atoi(ref[1:end]); bad == nil && n <= re.NumSubexp() {
				return "${" + strconv.Itoa(n) + "}" + ref[end:]
			}
		}
		err = settings.Fault("replacement", "refers to a group that regex does not have")
		return ref
	})
	return template, err
}

func regexRouter(cfg connect.Config) (apply, error) {
	re, err := settings.WholeMatch(cfg["regex"])
	if err != nil {
		return nil, settings.Fault("regex", "%w", err)
	}
	template, err := goTemplate(re, cfg["replacement"])
	return func(r *connect.Record) (bool, error) {
		if r.Topic = re.ReplaceAllString(r.Topic, template); r.Topic == "" {
			return false, errors.New("the replacement leaves the record no topic")
		}
		return true, nil
	}, err
}

func timestampRouter(cfg connect.Config) (apply, error) {
	format, err := javatime.Compile(cfg["timestamp.format"])
	if err != nil {
		return nil, settings.Fault("timestamp.format", "%w", err)
	}
	if cfg["topic.format"] == "" {
		return nil, settings.Fault("topic.format", "cannot be empty")
	}
	return func(r *connect.Record) (bool, error) {
		if r.Time.IsZero() {
			return false, errors.New("the record has no timestamp")
		}
		r.Topic = strings.ReplaceAll(strings.ReplaceAll(cfg["topic.format"], "${topic}", r.Topic), "${timestamp}", format.Format(r.Time.UTC()))
		return true, nil
	}, nil
}
