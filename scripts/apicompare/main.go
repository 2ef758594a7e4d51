// Command apicompare lists the incompatible changes between two versions of a module.
//
// The apidiff command compares one package at a time, and knows another package's
// types by name alone. Given "type Result = journal.Result", it misses a field that
// is taken from journal.Result, and objects when the type moves unchanged. So this
// program presents each version to the apidiff library as a single package.
package main

import (
	"errors"
	"fmt"
	"go/token"
	"go/types"
	"os"
	"slices"
	"strings"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"
)

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: apicompare OLD_DIR NEW_DIR")
		os.Exit(2)
	}
	changes, err := incompatible(os.Args[1], os.Args[2])
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
	if len(changes) > 0 {
		fmt.Printf("These changes break programs written against the release. Keep the old API, and add to it.\n  %s\n",
			strings.Join(changes, "\n  "))
		os.Exit(1)
	}
	fmt.Println("The exported API is compatible with the release.")
}

func incompatible(oldDir, newDir string) ([]string, error) {
	before, oldErr := flatten(oldDir)
	after, newErr := flatten(newDir)
	if err := errors.Join(oldErr, newErr); err != nil {
		return nil, err
	}
	var changes []string
	for _, change := range apidiff.Changes(before, after).Changes {
		if !change.Compatible {
			changes = append(changes, strings.ReplaceAll(change.Message, exported, ""))
		}
	}
	return changes, nil
}

// exported makes a name such as runner.Result begin with a capital, so that apidiff checks it.
const exported = "API:"

// flatten returns one package that exports all that the public packages of the module in dir export.
// Every type of the module becomes an unexported type of that package. apidiff pairs
// those by where they are used, whatever their names, and compares their fields and methods.
func flatten(dir string) (*types.Package, error) {
	loaded, err := packages.Load(&packages.Config{Dir: dir, Mode: packages.NeedName | packages.NeedTypes | packages.NeedModule}, "./...")
	if err != nil {
		return nil, err
	}
	if packages.PrintErrors(loaded) > 0 || len(loaded) == 0 {
		return nil, fmt.Errorf("%s holds no module that builds", dir)
	}
	flat := types.NewPackage("api", "api")
	for _, p := range loaded {
		path := strings.TrimPrefix(p.PkgPath, p.Module.Path+"/")
		public := p.Name != "main" && !slices.Contains(strings.Split(path, "/"), "internal")
		for _, name := range p.Types.Scope().Names() {
			object := p.Types.Scope().Lookup(name)
			if public && object.Exported() {
				flat.Scope().Insert(renamed(object, flat, exported+path+"."+name))
			}
			if t, ok := object.(*types.TypeName); ok && !t.IsAlias() {
				// Overwriting the name moves the type for everything that refers to it.
				*t = *types.NewTypeName(token.NoPos, flat, path+"."+name, t.Type())
			}
		}
	}
	return flat, nil
}

func renamed(object types.Object, into *types.Package, name string) types.Object {
	switch o := object.(type) {
	case *types.Const:
		return types.NewConst(token.NoPos, into, name, o.Type(), o.Val())
	case *types.Func:
		return types.NewFunc(token.NoPos, into, name, o.Signature())
	case *types.TypeName:
		return types.NewTypeName(token.NoPos, into, name, o.Type())
	}
	return types.NewVar(token.NoPos, into, name, object.Type())
}
