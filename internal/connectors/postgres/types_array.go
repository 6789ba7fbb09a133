package postgres

import (
	"errors"
	"strconv"
	"strings"

	"github.com/klamm-io/klamm/connect"
)

func mapArray(o *options, element mapping, delimiter byte) mapping {
	element.schema.Optional = true
	return mapping{
		schema:      &connect.Schema{Type: connect.TypeArray, Items: element.schema},
		placeholder: arrayPlaceholder(o, element),
		parse: func(text string) (connect.Value, error) {
			items, err := splitArray(text, delimiter)
			if err != nil {
				return nil, err
			}
			// With errNotFinite the array is whole, and has a null in that place.
			values := make(connect.Array, len(items))
			for i, item := range items {
				if item.null {
					continue
				}
				var fault error
				if values[i], fault = element.parse(item.text); errors.Is(fault, errNotFinite) {
					err = fault
				} else if fault != nil {
					return nil, fault
				}
			}
			return values, err
		},
	}
}

// arrayPlaceholder has the placeholder as its one element, or for numbers its bytes.
func arrayPlaceholder(o *options, element mapping) connect.Value {
	if element.placeholder != nil {
		return connect.Array{element.placeholder}
	}
	if element.schema.Name != "" || element.schema.Type == connect.TypeBool {
		return nil
	}
	numbers := make(connect.Array, len(o.placeholder))
	for i, b := range o.placeholder {
		var err error
		if numbers[i], err = element.parse(strconv.Itoa(int(b))); err != nil {
			return nil
		}
	}
	return numbers
}

// splitArray takes apart the likes of {a,"b c",NULL}.
func splitArray(text string, delimiter byte) (items []cell, err error) {
	if strings.HasPrefix(text, "[") {
		// The bounds of one that does not start at 1.
		_, text, _ = strings.Cut(text, "=")
	}
	if len(text) < 2 || text[0] != '{' || text[len(text)-1] != '}' {
		return nil, errSyntax
	}
	for rest := text[1 : len(text)-1]; rest != ""; {
		var item cell
		switch rest[0] {
		case '{':
			return nil, errors.New("an array has more than one dimension")
		case '"':
			if item.text, rest, err = unquote(rest); err != nil {
				return nil, err
			}
			rest = strings.TrimPrefix(rest, string(rune(delimiter)))
		default:
			item.text, rest, _ = strings.Cut(rest, string(rune(delimiter)))
			item.null = item.text == "NULL"
		}
		items = append(items, item)
	}
	return items, nil
}

func unquote(text string) (item, rest string, err error) {
	var b strings.Builder
	for i := 1; i < len(text); i++ {
		if text[i] == '"' {
			return b.String(), text[i+1:], nil
		}
		if text[i] == '\\' && i+1 < len(text) {
			i++
		}
		b.WriteByte(text[i])
	}
	return "", "", errSyntax
}
