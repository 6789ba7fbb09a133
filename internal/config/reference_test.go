package config

import (
	_ "embed" // For the page's introduction.
	"flag"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

//go:embed reference_intro.md
var referenceIntro string

// reference returns docs/configuration.md.
func reference() string {
	var p page
	p.printf("<!-- Written from internal/config by \"go test ./internal/config -update\". -->\n%s", referenceIntro)

	p.printf("\n## Node keys\n\nA key marked dynamic can be changed while the node runs, for the cluster or for one node.\n")
	p.fullTables(brokerKeys(), "Dynamic", func(k key) string { return reachNames[k.reach] })

	p.printf("\n## Topic keys\n\nA topic without its own value follows the node keys in \"Default from\", listed under [node keys](#node-keys).\n")
	p.fullTables(topicKeys(), "Default from", func(k key) string { return code(k.parents...) })

	p.printf("\n## Group keys\n\nThese are set on the group resource, and apply to consumer, streams and share groups, but not to classic ones. " +
		"Where the node has `group.PROTOCOL.min.*` and `group.PROTOCOL.max.*` keys of the same name, a value must lie between them.\n")
	p.fullTables(groupKeys(), "Default from", func(k key) string { return code(k.parents...) })

	p.printf("\n## Ignored keys\n\nThese tune parts of Apache Kafka that Klamm does not have. They are checked and reported, " +
		"and one notice at the start names those that are set. † marks a dynamic node key.\n")
	p.shortTables(StatusIgnored)

	p.printf("\n## Refused keys\n\nKlamm cannot do what these ask, so any value but the default or an empty one is an error.\n")
	p.shortTables(StatusRefused)
	return p.String()
}

var reachNames = [...]string{readOnly: "", anyScope: "yes", nodeOnly: "node only", clusterOnly: "cluster only", listenerOnly: "by listener"}

type page struct{ strings.Builder }

func (p *page) printf(format string, args ...any) { fmt.Fprintf(&p.Builder, format, args...) }

func (p *page) row(cells ...string) { p.printf("| %s |\n", strings.Join(cells, " | ")) }

func (p *page) startTable(title string, headers ...string) {
	p.printf("\n### %s\n\n", title)
	p.row(headers...)
	p.printf("%s|\n", strings.Repeat("|---", len(headers)))
}

// fullTables lists the honoured keys of a set, with one more column.
func (p *page) fullTables(set *keySet, header string, cell func(key) string) {
	for _, a := range set.areas {
		if a.status != StatusHonoured {
			continue
		}
		p.startTable(a.title, "Key", "Values", "Default", header, "Meaning")
		for _, k := range a.keys {
			p.row(code(k.name), k.describeValues(), k.describeDefault(), cell(k), k.doc)
		}
	}
}

func (p *page) shortTables(status Status) {
	for _, a := range slices.Concat(topicKeys().areas, groupKeys().areas, brokerKeys().areas) {
		if a.status != status {
			continue
		}
		title := a.title
		if topicKeys().byName[a.keys[0].name] == &a.keys[0] {
			title = "Topic keys: " + strings.ToLower(title)
		}
		p.startTable(title, "Key", "Default", "Meaning in Kafka")
		for _, k := range a.keys {
			name := code(k.name)
			if k.reach != readOnly {
				name += " †"
			}
			p.row(name, k.describeDefault(), k.doc)
		}
	}
}

func code(texts ...string) string {
	if len(texts) == 0 {
		return ""
	}
	return "`" + strings.Join(texts, "`, `") + "`"
}

func (k key) describeDefault() string {
	switch k.def {
	case unset:
		return "unset"
	case "":
		return "empty"
	}
	return code(k.def)
}

func (k key) describeValues() string {
	parts := []string{strings.ToLower(k.kind.String())}
	limit := int64(math.MaxInt64)
	if k.kind == kmsg.ConfigTypeInt {
		limit = math.MaxInt32
	}
	if k.kind == kmsg.ConfigTypeInt || k.kind == kmsg.ConfigTypeLong {
		if k.max < limit {
			parts = append(parts, fmt.Sprintf("%d to %d", k.min, k.max))
		} else if k.min >= -limit {
			parts = append(parts, fmt.Sprintf("%d or more", k.min))
		}
	}
	if len(k.choices) > 0 {
		parts = append(parts, code(k.choices...))
	}
	if k.form != "" {
		parts = append(parts, k.form)
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return parts[0] + ": " + strings.Join(parts[1:], ", ")
}

var update = flag.Bool("update", false, "rewrite docs/configuration.md")

func TestReferenceIsCurrent(t *testing.T) {
	const path = "../../docs/configuration.md"
	if *update {
		if err := os.WriteFile(path, []byte(reference()), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	have, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if string(have) != reference() {
		t.Fatal("docs/configuration.md is stale; run: go test ./internal/config -update")
	}
}
