package apirecord_test

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/agentfs-go/agentfs/internal/apirecord"
)

const module = "github.com/agentfs-go/agentfs/"

func TestGoAPIIsAsRecorded(t *testing.T) {
	var lines []string
	for _, name := range []string{"ctl", "fs", "overlay", "policy", "tools"} {
		pkg := load(t, module+name)
		for _, exported := range pkg.Scope().Names() {
			if token.IsExported(exported) {
				for _, line := range describe(pkg.Scope().Lookup(exported)) {
					lines = append(lines, name+"."+exported+line)
				}
			}
		}
	}
	apirecord.Check(t, "testdata/go.txt", lines)
}

func load(t *testing.T, path string) *types.Package {
	pkg, err := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		file, err := exec.Command("go", "list", "-export", "-f", "{{.Export}}", path).Output()
		if err != nil {
			return nil, err
		}
		return os.Open(strings.TrimSpace(string(file)))
	}).Import(path)
	if err != nil {
		t.Fatal(err)
	}
	return pkg
}

// spell leaves out the names of parameters, which no caller depends on.
func spell(kind types.Type) string {
	if signature, ok := kind.(*types.Signature); ok {
		unnamed := func(tuple *types.Tuple) *types.Tuple {
			var vars []*types.Var
			for v := range tuple.Variables() {
				vars = append(vars, types.NewParam(0, nil, "", v.Type()))
			}
			return types.NewTuple(vars...)
		}
		kind = types.NewSignatureType(nil, nil, nil, unnamed(signature.Params()), unnamed(signature.Results()), signature.Variadic())
	}
	return types.TypeString(kind, (*types.Package).Name)
}

func describe(object types.Object) (lines []string) {
	if constant, ok := object.(*types.Const); ok {
		return []string{fmt.Sprintf(" %s = %s", spell(constant.Type()), constant.Val().ExactString())}
	}
	if _, ok := object.(*types.TypeName); !ok {
		return []string{" " + spell(object.Type())}
	}
	structure, ok := object.Type().Underlying().(*types.Struct)
	if !ok {
		lines = append(lines, " type "+spell(object.Type().Underlying()))
	} else {
		lines = append(lines, " type struct")
		for i := range structure.NumFields() {
			if field := structure.Field(i); field.Exported() {
				lines = append(lines, strings.TrimRight(fmt.Sprintf(".%s %s %s", field.Name(), spell(field.Type()), structure.Tag(i)), " "))
			}
		}
	}
	for method := range types.NewMethodSet(types.NewPointer(object.Type())).Methods() {
		if method.Obj().Exported() {
			lines = append(lines, "."+method.Obj().Name()+" "+spell(method.Type()))
		}
	}
	return lines
}
