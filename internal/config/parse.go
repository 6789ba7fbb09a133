package config

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// maxValueBytes is what a protocol string can carry back to a client.
	maxValueBytes = math.MaxInt16
	// maxShownBytes is how much of a name or value an error repeats.
	maxShownBytes = 200
)

var errTooLong = fmt.Errorf("is longer than the limit of %d bytes", maxValueBytes)

// parse checks a value and returns it as Kafka would report it. Its errors do
// not name the key; see fault.
func (k key) parse(raw string) (string, error) {
	if len(raw) > maxValueBytes {
		return "", errTooLong
	}
	value, err := k.parseType(strings.TrimSpace(raw))
	switch {
	case err != nil:
		return "", err
	case k.status == StatusRefused && value != k.def && value != "":
		return "", errors.New(k.refusal)
	case k.check != nil:
		return value, k.check(value)
	}
	return value, nil
}

func (k key) parseType(text string) (string, error) {
	switch k.kind {
	case kmsg.ConfigTypeBoolean:
		if text = strings.ToLower(text); text != "true" && text != "false" {
			return "", errors.New("must be true or false")
		}
		return text, nil
	case kmsg.ConfigTypeShort, kmsg.ConfigTypeInt, kmsg.ConfigTypeLong:
		return k.parseInteger(text)
	case kmsg.ConfigTypeDouble:
		return k.parseDouble(text)
	case kmsg.ConfigTypeList:
		return k.parseList(text)
	default:
		return k.parseChoice(text)
	}
}

func (k key) parseInteger(text string) (string, error) {
	n, err := strconv.ParseInt(text, 10, 64)
	switch {
	case errors.Is(err, strconv.ErrSyntax):
		return "", errors.New("must be a whole number, in digits only")
	case n < k.min || (err != nil && n < 0):
		return "", fmt.Errorf("must be at least %d", k.min)
	case n > k.max || err != nil:
		return "", fmt.Errorf("must be at most %d", k.max)
	}
	return strconv.FormatInt(n, 10), nil
}

func (k key) parseDouble(text string) (string, error) {
	f, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(f) || math.IsInf(f, 0) {
		return "", errors.New("must be a number such as 0.5")
	}
	if k.max != math.MaxInt64 && (f < float64(k.min) || f > float64(k.max)) {
		return "", fmt.Errorf("must be from %d to %d", k.min, k.max)
	}
	return formatDouble(f), nil
}

// formatDouble writes f as Java does, since tools that reconcile settings
// compare the text.
func formatDouble(f float64) string {
	format := byte('f')
	if size := math.Abs(f); size != 0 && (size < 1e-3 || size >= 1e7) {
		format = 'E'
	}
	digits, exponent, scientific := strings.Cut(strconv.FormatFloat(f, format, -1, 64), "E")
	if !strings.Contains(digits, ".") {
		digits += ".0"
	}
	if scientific {
		return digits + "E" + strconv.FormatInt(mustInt(exponent), 10)
	}
	return digits
}

func (k key) parseList(text string) (string, error) {
	var items []string
	seen := map[string]bool{}
	for _, item := range splitList(text) {
		if item == "" && !k.gaps {
			return "", errors.New("has an empty item; remove the extra comma")
		}
		item, err := k.parseChoice(item)
		if err != nil {
			return "", fmt.Errorf("each item %w", err)
		}
		if item != "" && !seen[item] {
			seen[item] = true
			items = append(items, item)
		}
	}
	return strings.Join(items, ","), nil
}

func (k key) parseChoice(text string) (string, error) {
	chosen := func(choice string) bool { return choice == text || k.foldCase && strings.EqualFold(choice, text) }
	if k.choices == nil {
		return text, nil
	} else if i := slices.IndexFunc(k.choices, chosen); i >= 0 {
		return k.choices[i], nil
	}
	return "", fmt.Errorf("must be one of %s", strings.Join(k.choices, ", "))
}

// splitList returns the trimmed items of a list, and none for a blank one.
func splitList(text string) []string {
	if strings.TrimSpace(text) == "" {
		return nil
	}
	items := strings.Split(text, ",")
	for i, item := range items {
		items[i] = strings.TrimSpace(item)
	}
	return items
}

// fault puts the key, and its value unless secret, before an error from parse.
func (k key) fault(raw string, err error) error {
	if k.sensitive() {
		return fmt.Errorf("%s: %w", clip(k.name), err)
	}
	return fmt.Errorf("%s=%s: %w", clip(k.name), clip(raw), err)
}

// clip makes outside text fit on one line of a message.
func clip(text string) string {
	if len(text) > maxShownBytes {
		text = strings.ToValidUTF8(text[:maxShownBytes], "") + "..."
	}
	if text == "" || !isPrintable(text) {
		return strconv.Quote(text)
	}
	return text
}

func isPrintable(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r == utf8.RuneError || !strconv.IsPrint(r) })
}

// mustInt reads a number that this package has already checked or written.
func mustInt(value string) int64 {
	n, err := strconv.ParseInt(value, 10, 64)
	if err != nil {
		panic(fmt.Sprintf("config: unchecked number %q", value))
	}
	return n
}
