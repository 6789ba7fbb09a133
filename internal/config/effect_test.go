package config

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"
)

// TestOnlyHonouredKeysReachTheStructs does this for the keys of brokers and topics.
func TestEveryGroupKeyReachesTheStruct(t *testing.T) {
	s := resolve(t, Dynamic{})
	for _, name := range groupKeys().names {
		k := groupKeys().must(name)
		candidates := append([]string{"true", "false", "earliest"}, k.choices...)
		if n, err := strconv.Atoi(k.def); err == nil {
			candidates = []string{strconv.Itoa(n + 1)}
		}
		changes := false
		for _, value := range candidates {
			changes = changes || !reflect.DeepEqual(s.Group(map[string]string{name: value}), s.Group(nil))
		}
		if !changes {
			t.Errorf("%s changes nothing at any of %q", name, candidates)
		}
	}
}

// A key that reaches a field takes effect only if something reads that. Fields
// are matched by name, so one that is named like another's can slip through.
func TestEveryFieldOfTheSettingsIsRead(t *testing.T) {
	read := selectorsInProduct(t)
	seen := map[reflect.Type]bool{}
	var visit func(reflect.Type)
	visit = func(of reflect.Type) {
		switch kind := of.Kind(); {
		case kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map:
			visit(of.Elem())
		case kind == reflect.Struct && of.PkgPath() == reflect.TypeFor[Broker]().PkgPath() && !seen[of]:
			seen[of] = true
			for field := range of.Fields() {
				if field.IsExported() && !field.Anonymous && !read[field.Name] {
					t.Errorf("nothing reads %s.%s", of.Name(), field.Name)
				}
				visit(field.Type)
			}
		}
	}
	for _, root := range []reflect.Type{reflect.TypeFor[Broker](), reflect.TypeFor[Topic](), reflect.TypeFor[Group]()} {
		visit(root)
	}
}

// selectorsInProduct returns each name that follows a dot under internal, outside tests and the targets of assignments.
func selectorsInProduct(t *testing.T) map[string]bool {
	t.Helper()
	read := map[string]bool{}
	err := filepath.WalkDir("..", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		written := map[ast.Expr]bool{}
		for node := range ast.Preorder(file) {
			switch n := node.(type) {
			case *ast.AssignStmt:
				for _, target := range n.Lhs {
					written[target] = true
				}
			case *ast.SelectorExpr:
				read[n.Sel.Name] = read[n.Sel.Name] || !written[n]
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return read
}
