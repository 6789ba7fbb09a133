package main

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestTheTutorialShowsThisCode(t *testing.T) {
	read := func(name string) string {
		text, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	code := read("topology.go") + read("main.go") + read("main_test.go")
	blocks := regexp.MustCompile("(?s)```go(\n.*?)```").FindAllStringSubmatch(read("../../docs/streams.md"), -1)
	if len(blocks) == 0 {
		t.Fatal("the page has no Go blocks")
	}
	for _, block := range blocks {
		if !strings.Contains(code, block[1]) {
			t.Errorf("docs/streams.md has a block that is not in this example:%s", block[1])
		}
	}
}
