package cli

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/metadata/metapb"
)

// fields are named values in order. A value is a number, a bool, a string of
// any bytes, hidden, a list of values, or fields.
type fields []field

type field struct {
	name  string
	value any
}

// hidden stands for the value of a sensitive setting.
type hidden struct{}

func (fs fields) MarshalJSON() ([]byte, error) { return appendValueJSON(nil, fs), nil }

func appendValueJSON(dst []byte, value any) []byte {
	switch value := value.(type) {
	case hidden:
		return append(dst, "null"...)
	case string:
		return appendBytesJSON(dst, append([]byte{}, value...))
	case []any:
		dst = append(dst, '[')
		for i, item := range value {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = appendValueJSON(dst, item)
		}
		return append(dst, ']')
	case fields:
		dst = append(dst, '{')
		for i, f := range value {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = appendValueJSON(append(appendStringJSON(dst, []byte(f.name)), ':'), f.value)
		}
		return append(dst, '}')
	}
	text, _ := json.Marshal(value) // A whole number or a bool.
	return append(dst, text...)
}

// valueText quotes any text that could pass for more than one value.
func valueText(value any) string {
	var parts []string
	switch value := value.(type) {
	case hidden:
		return "(hidden)"
	case string:
		if value == "" || escape(value) != value || strings.ContainsAny(value, ` "\=[]{}()`) {
			return strconv.Quote(value)
		}
		return value
	case []any:
		for _, item := range value {
			parts = append(parts, valueText(item))
		}
		return "[" + strings.Join(parts, ",") + "]"
	case fields:
		return "{" + value.String() + "}"
	}
	return fmt.Sprint(value)
}

func (fs fields) String() string {
	parts := make([]string, len(fs))
	for i, f := range fs {
		parts[i] = valueText(f.name) + "=" + valueText(f.value)
	}
	return strings.Join(parts, " ")
}

// recordFields goes by the records' schema, so it knows each new kind and field at once.
func recordFields(r *metadata.Record) (kind string, _ fields) {
	message := r.ProtoReflect()
	which := message.WhichOneof(message.Descriptor().Oneofs().Get(0))
	if which == nil {
		return "unknown", fields{}
	}
	all := messageFields(message.Get(which).Message())
	if configs := r.GetConfigs(); configs != nil {
		all = append(all, field{"entries", configFields(configs)})
	}
	return string(which.Name()), all
}

func messageFields(message protoreflect.Message) fields {
	all := fields{}
	schema := message.Descriptor().Fields()
	for i := range schema.Len() {
		fd := schema.Get(i)
		isSettings := fd.Message() == (*metapb.Config)(nil).ProtoReflect().Descriptor()
		switch name := string(fd.Name()); {
		case isSettings, fd.ContainingOneof() != nil && !message.Has(fd):
		case fd.IsList():
			list := message.Get(fd).List()
			items := make([]any, list.Len())
			for j := range items {
				items[j] = protoValue(fd, list.Get(j))
			}
			all = append(all, field{name, items})
		default:
			all = append(all, field{name, protoValue(fd, message.Get(fd))})
		}
	}
	return all
}

// nameFields are the fields of bytes that hold a name, which need not be UTF-8.
var nameFields = []protoreflect.Name{"user", "owner", "requester", "renewers", "resource_name", "principal", "host", "name"}

// protoValue shows bytes only where they are an id or a name: any others might be a secret.
func protoValue(fd protoreflect.FieldDescriptor, value protoreflect.Value) any {
	switch value := value.Interface().(type) {
	case protoreflect.Message:
		return messageFields(value)
	case []byte:
		isID := fd.Name() == "id" || fd.Name() == "incarnation" || strings.HasSuffix(string(fd.Name()), "_id")
		switch {
		case len(value) == 0, slices.Contains(nameFields, fd.Name()):
			return string(value)
		case isID && len(value) == len(metadata.ID{}):
			return metadata.ID(value).String()
		case fd.ContainingMessage() == (*metapb.ACL)(nil).ProtoReflect().Descriptor():
			return string(value)
		}
		return hidden{}
	default:
		return value
	}
}

func configFields(configs *metapb.Configs) fields {
	scope := config.ScopeNode
	if configs.GetTopicId() != nil {
		scope = config.ScopeTopic
	}
	all := fields{}
	for _, entry := range configs.GetEntries() {
		f := field{entry.GetName(), hidden{}}
		if !scope.Sensitive(f.name) {
			f.value = string(entry.GetValue())
		}
		all = append(all, f)
	}
	return all
}
