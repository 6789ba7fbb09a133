package docs_test

import (
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"
)

var (
	codeSpan = regexp.MustCompile("`[^`]*`")
	// link matches from the end of a link's text, which may have begun on an earlier line.
	link      = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading   = regexp.MustCompile(`^#+ (.*)`)
	notInSlug = regexp.MustCompile(`[^\pL\pN _-]`)
)

// fragment is the start of docs/configuration.md, and its links are checked there.
const fragment = "internal/config/reference_intro.md"

type page struct {
	anchors map[string]bool
	links   []string
}

// parse names anchors as GitHub does.
func parse(text string) page {
	p, inCode := page{anchors: map[string]bool{}}, false
	for line := range strings.Lines(text) {
		if strings.HasPrefix(strings.TrimSpace(line), "```") {
			inCode = !inCode
		}
		if inCode {
			continue
		}
		if match := heading.FindStringSubmatch(line); match != nil {
			slug := strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(link.ReplaceAllString(match[1], "")), ""), " ", "-")
			anchor := slug
			for repeat := 1; p.anchors[anchor]; repeat++ {
				anchor = fmt.Sprintf("%s-%d", slug, repeat)
			}
			p.anchors[anchor] = true
		}
		for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(line, ""), -1) {
			p.links = append(p.links, match[1])
		}
	}
	return p
}

// readPages returns the repository's Markdown files by their paths.
func readPages(t *testing.T, repository fs.FS) map[string]page {
	t.Helper()
	pages := map[string]page{}
	err := fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case name == "dist" || name == "klamm-data" || entry.IsDir() && name != "." && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case path.Ext(name) != ".md" || name == fragment:
			return nil
		}
		text, err := fs.ReadFile(repository, name)
		pages[name] = parse(string(text))
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return pages
}

// resolve returns the file and anchor that a link names, and no file for one that leaves the repository.
func resolve(t *testing.T, from, target string) (file, anchor string) {
	t.Helper()
	u, err := url.Parse(target)
	switch {
	case err != nil:
		t.Errorf("%s: %v", from, err)
		return "", ""
	case u.IsAbs():
		return "", ""
	case u.Path == "":
		return from, u.Fragment
	}
	return path.Join(path.Dir(from), u.Path), u.Fragment
}

func TestEveryLinkResolves(t *testing.T) {
	repository := os.DirFS("..")
	pages := readPages(t, repository)
	for name, p := range pages {
		for _, target := range p.links {
			file, anchor := resolve(t, name, target)
			if file == "" {
				continue
			}
			if _, err := fs.Stat(repository, file); err != nil {
				t.Errorf("%s links to %s, which is not there", name, target)
			} else if anchor != "" && !pages[file].anchors[anchor] {
				t.Errorf("%s links to %s, and %s has no such heading", name, target, file)
			}
		}
	}
}

func TestEveryPageIsReachedFromTheREADME(t *testing.T) {
	unreached := readPages(t, os.DirFS(".."))
	var visit func(name string)
	visit = func(name string) {
		links := unreached[name].links
		delete(unreached, name)
		for _, target := range links {
			file, _ := resolve(t, name, target)
			visit(file)
		}
	}
	visit("README.md")
	for name := range unreached {
		t.Errorf("no chain of links leads from README.md to %s", name)
	}
}
