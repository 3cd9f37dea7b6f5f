// Package express answers `agentfs tool NAME` for the tools that only read, before the rest of
// the program is initialised. An agent may call one thousands of times, and initialising the PDF
// engine, the MCP server and the review screen takes longer than the call.
//
// It is a short cut and nothing more. It sends the command's headers, and unless a running daemon
// answers 200 with no warning, it prints nothing and the command runs as usual. Since the tool only
// reads, asking twice does no harm.
//
// Go initialises packages in the order of their paths, each as soon as its imports are done. So
// this one, layout and header import only what comes first. A test holds that order.
package express

import (
	"io"
	"os"
	"strconv"
	"strings"
	"syscall"

	"github.com/agentfs-go/agentfs/internal/header"
	"github.com/agentfs-go/agentfs/internal/layout"
)

// maxInput is more than the command accepts, so that it is the one to refuse.
const maxInput = 256<<20 + 1

func init() {
	socket, headers, args := recognise(os.Args[1:])
	if socket == "" || isDevice(os.Stdout) {
		return
	}
	if len(args) == 1 {
		if isDevice(os.Stdin) {
			return
		}
		input, err := io.ReadAll(io.LimitReader(os.Stdin, maxInput))
		if err != nil {
			return
		}
		// Stdin cannot be read again, so the command finds it among its arguments.
		args, os.Args = append(args, string(input)), append(os.Args, "--", string(input))
	}
	result, ok := post(socket, "/v1/tools/"+args[0], headers, args[1])
	if !ok {
		return
	}
	if _, err := os.Stdout.WriteString(result); err != nil || !strings.HasPrefix(result, `{"success":true`) {
		os.Exit(1)
	}
	os.Exit(0)
}

// recognise takes `[-C DIR] [-n NAME] tool NAME [JSON]`. For anything else, socket is empty.
func recognise(args []string) (socket, headers string, nameAndJSON []string) {
	flags := map[string]string{}
	for ; len(args) > 2 && (args[0] == "-C" || args[0] == "-n") && args[1] != ""; args = args[2:] {
		flags[args[0]] = args[1]
	}
	if len(args) < 2 || len(args) > 3 || args[0] != "tool" || len(args) == 3 && !strings.HasPrefix(args[2], "{") {
		return "", "", nil
	}
	switch args[1] {
	case "read_file", "file_info", "list_dir", "glob", "grep":
	default:
		return "", "", nil
	}
	if socket = os.Getenv("AGENTFS_SOCKET"); socket != "" && len(flags) == 0 {
		return socket, "", args[1:len(args):len(args)]
	}
	at, err := layout.Find(flags["-C"], flags["-n"])
	if err != nil || socket != "" {
		return "", "", nil
	}
	headers = header.Build + ": " + layout.Build() + "\r\n"
	for name, values := range header.Caller(at) {
		headers += name + ": " + values[0] + "\r\n"
	}
	return at.Socket(), headers, args[1:len(args):len(args)]
}

// isDevice picks out terminals, for which the command has more to do. /dev/null is as good as a file.
func isDevice(file *os.File) bool {
	const devNull = 1<<8 | 3
	info, err := file.Stat()
	return err != nil || info.Mode()&os.ModeCharDevice != 0 && info.Sys().(*syscall.Stat_t).Rdev != devNull
}

// post returns the body of a whole answer whose status is 200, and which has no warning to print.
func post(socket, route, headers, body string) (string, bool) {
	fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return "", false
	}
	conn := os.NewFile(uintptr(fd), socket)
	defer conn.Close()
	if syscall.Connect(fd, &syscall.SockaddrUnix{Name: socket}) != nil {
		return "", false
	}
	headers += "Content-Length: " + strconv.Itoa(len(body)) + "\r\n"
	if _, err := conn.WriteString("POST " + route + " HTTP/1.0\r\n" + headers + "\r\n" + body); err != nil {
		return "", false
	}
	answer, err := io.ReadAll(conn)
	head, result, _ := strings.Cut(string(answer), "\r\n\r\n")
	plain := strings.HasPrefix(head, "HTTP/1.0 200 ") && !strings.Contains(head, header.Warning)
	// A result is one line, so its newline shows that none of it is missing.
	return result, err == nil && plain && strings.HasSuffix(result, "\n")
}
