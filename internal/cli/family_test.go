package cli

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// parseLine finds the command of a line for a shell that begins with "klamm", and
// checks its flags and arguments. It runs nothing.
func parseLine(line string) (*cobra.Command, error) {
	var words []string
	for _, word := range regexp.MustCompile(`(?:'[^']*'|"[^"]*"|\S)+`).FindAllString(line, -1)[1:] {
		if strings.ContainsAny(word[:1], "|<>#&;") {
			break
		}
		words = append(words, strings.NewReplacer(`'`, "", `"`, "").Replace(word))
	}
	root := newRootCommand()
	root.InitDefaultCompletionCmd("completion")
	cmd, rest, err := root.Find(words)
	if err != nil {
		return nil, err
	}
	cmd.InitDefaultHelpFlag()
	if err := cmd.ParseFlags(rest); err != nil || isOn(cmd, "help") {
		return cmd, err
	}
	if !cmd.Runnable() {
		return cmd, errors.New("that is no command that runs")
	}
	return cmd, cmd.ValidateArgs(cmd.Flags().Args())
}

// commandLines matches our commands at the start of a line or behind a pipe.
func commandLines(text string) (lines []string) {
	for _, match := range regexp.MustCompile(`(?m)(?:^\s*(?:\$ )?|\| )(klamm [^|\n]*)`).FindAllStringSubmatch(strings.ReplaceAll(text, "\\\n", ""), -1) {
		lines = append(lines, match[1])
	}
	return lines
}

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	t.Parallel()
	walkCommands(newRootCommand(), func(cmd *cobra.Command) {
		shown := false
		for _, line := range commandLines(cmd.Example) {
			used, err := parseLine(line)
			if err != nil {
				t.Errorf("%s: the example %q: %v", cmd.CommandPath(), line, err)
				continue
			}
			shown = shown || used.CommandPath() == cmd.CommandPath() || !cmd.Runnable() && strings.HasPrefix(used.CommandPath(), cmd.CommandPath())
		}
		if !shown || cmd.Short == "" {
			t.Errorf("%s lacks a summary, or an example of its own use", cmd.CommandPath())
		}
	})
}

func TestAFlagIsTheSameEverywhere(t *testing.T) {
	t.Parallel()
	// These are one idea that takes values of several sorts.
	varied := map[string]string{
		"to":          "where to: a position, a directory or brokers",
		"produce":     "a limit, which quota set gives a value and quota delete names",
		"consume":     "the same",
		"connections": "the same", "mutations": "the same", "request-time": "the same",
	}
	type use struct{ command, text string }
	byName, byShorthand := map[string]use{}, map[string]use{}
	agree := func(seen map[string]use, key string, u use) {
		if first, known := seen[key]; !known {
			seen[key] = u
		} else if first.text != u.text {
			t.Errorf("%s is %q in %s, but %q in %s", key, first.text, first.command, u.text, u.command)
		}
	}
	walkCommands(newRootCommand(), func(cmd *cobra.Command) {
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			// One value or a list of them is the same meaning, and so are numbers of any width.
			kind := regexp.MustCompile(`Slice|Array|\d+`).ReplaceAllString(flag.Value.Type(), "")
			value, _ := pflag.UnquoteUsage(flag)
			if kind == "string" {
				kind += " " + strings.TrimSuffix(value, "s")
			}
			if varied[flag.Name] != "" {
				kind = ""
			}
			agree(byName, "--"+flag.Name, use{cmd.CommandPath(), "-" + flag.Shorthand + " " + kind})
			if flag.Shorthand != "" { // -p chooses partitions, or says how many.
				agree(byShorthand, "-"+flag.Shorthand, use{cmd.CommandPath(), strings.TrimSuffix(flag.Name, "s")})
			}
			if _, known := flagCompleters()[flag.Name]; !known && slices.Contains([]string{"topic", "topics", "group", "directory"}, value) && flag.Name != "skip-topic" && varied[flag.Name] == "" {
				t.Errorf("%s --%s takes a %s, which is not completed", cmd.CommandPath(), flag.Name, value)
			}
		})
	})
}

func TestEveryCommandHasTheFamilysFlags(t *testing.T) {
	t.Parallel()
	withoutResult := []string{"serve", "connect serve"}
	destructive := []string{"delete", "trim", "reset", "abort", "expire", "remove", "unregister", "recover", "upgrade", "elect", "rebalance", "offsets"}
	questions, overrides := losses(), flagCompleters()
	walkCommands(newRootCommand(), func(cmd *cobra.Command) {
		if !cmd.Runnable() {
			return
		}
		path := shortPath(cmd)
		if cmd.Flag("json") == nil && !slices.Contains(withoutResult, path) {
			t.Errorf("%s has no --json", path)
		}
		if cmd.Flag("yes") == nil && slices.Contains(destructive, cmd.Name()) {
			t.Errorf("%s destroys, but has no --yes", path)
		}
		if cmd.Flag("brokers") != nil && cmd.Flag("timeout") == nil && !strings.HasPrefix(path, "profile") {
			t.Errorf("%s has no --timeout", path)
		}
		words, repeats := placeholders(cmd)
		if !repeats && cmd.ValidateArgs([]string{"1", "2", "3", "4"}) == nil {
			t.Errorf("%s takes more arguments than its usage line has", path)
		}
		for _, word := range words {
			if _, known := argumentCompleters()[word]; !known {
				t.Errorf("%s: nothing completes %s", path, word)
			}
		}
		delete(questions, path)
		cmd.Flags().VisitAll(func(flag *pflag.Flag) { delete(overrides, path+" "+flag.Name) })
	})
	for path := range questions {
		t.Errorf("there is a question for %q, but no such command", path)
	}
	for key := range overrides {
		if strings.Contains(key, " ") {
			t.Errorf("there is a completion for %q, but no such flag", key)
		}
	}
}

// Cobra's own words for a wrong number of arguments do not say what they are.
func TestMissingArgumentsAreNamed(t *testing.T) {
	t.Parallel()
	walkCommands(newRootCommand(), func(cmd *cobra.Command) {
		for _, args := range [][]string{nil, {"1", "2", "3", "4"}} {
			if !cmd.Runnable() {
				continue
			}
			if err := cmd.ValidateArgs(args); err != nil && regexp.MustCompile(`arg\(s\)|unknown command`).MatchString(err.Error()) {
				t.Errorf("%s %q says only: %v", cmd.CommandPath(), args, err)
			}
		}
	})
}

func TestTheManualsCommandsParse(t *testing.T) {
	t.Parallel()
	pages, _ := filepath.Glob("../../docs/*.md")
	more, _ := filepath.Glob("../../docs/*/*.md")
	parsed := 0
	for _, page := range slices.Concat(pages, more, []string{"../../README.md"}) {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, block := range regexp.MustCompile("(?s)```(?:sh|console)\n(.*?)```").FindAllStringSubmatch(string(text), -1) {
			for _, line := range commandLines(block[1]) {
				if _, err := parseLine(line); err != nil {
					t.Errorf("%s: %q: %v", page, line, err)
				}
				parsed++
			}
		}
	}
	if parsed == 0 {
		t.Error("found no command in the manual")
	}
}

func TestTheCommandsForKafkasToolsExist(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile("../../docs/kafka-tools.md")
	lines := regexp.MustCompile("`(klamm [^`]*)`").FindAllStringSubmatch(string(text), -1)
	if err != nil || len(lines) == 0 {
		t.Fatalf("found no command: %v", err)
	}
	for _, line := range lines {
		if _, err := parseLine(line[1]); err != nil {
			t.Errorf("%q: %v", line[1], err)
		}
	}
}

func TestWrongFlagsAreExplained(t *testing.T) {
	t.Parallel()
	for line, want := range map[string]string{
		"topic list --bootstrap-server x":     "did you mean --brokers?",
		"topic create t --partitons 3":        "did you mean --partitions?",
		"consume t --from-beginning":          "did you mean --from?",
		"topic create --topic t":              "give that as an argument: klamm topic create TOPIC...",
		"topic craete t -p 3":                 "did you mean 'klamm topic create'?",
		"connect list -b x":                   "which --url names",
		"topic create t -p many":              `--partitions takes a whole number, not "many"`,
		"topic list --timeout 30":             "a time with its unit",
		"partition reassign t --to 1;2":       "separated by commas",
		"topic delete t --if-exists=probably": "true, false or no value",
	} {
		execute(t, nil, strings.Fields(line)...).fails(exitUsage, want, "--help")
	}
}
