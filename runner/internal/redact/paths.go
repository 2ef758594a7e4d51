package redact

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/countersign/countersign/runner/internal/journal"
)

var (
	// pathStart finds where a path may begin: at the root, a parent folder, a drive or a network share.
	pathStart = regexp.MustCompile(`(?:^|[\s"'\x60(\[<{=,:]|file://)(/[^/\s]|\.\.[/\\]|[A-Za-z]:[/\\]|\\\\[\w.-]+\\)`)
	// A path that follows an HTTP method is a URL's. One that follows the name of a file operation is a file's, even if it is missing.
	endsInMethod    = regexp.MustCompile(`\b(GET|HEAD|POST|PUT|PATCH|DELETE) $`)
	endsInOperation = regexp.MustCompile(`\b(open|l?stat|read|write|mkdir|rename|remove|chdir|readdirent|exec|unix):? "?$`)
)

const (
	separators  = `/\`
	longestPath = 4096
)

// HidePaths takes this machine's folders out of a message. A path within the deployment's
// folder becomes relative to it, and any other keeps only its last name.
//
// The messages come from drivers and libraries that we do not know, and URLs have paths too.
// So a path counts as local if it starts with folders that exist here.
func (p *Policy) HidePaths(text string) string {
	if !strings.ContainsAny(text, separators) {
		return text
	}
	if file := p.deployment.File(); file != "" && filepath.IsLocal(file) {
		text = strings.ReplaceAll(text, file, filepath.Base(file))
	}
	var out strings.Builder
	done := 0
	for _, match := range pathStart.FindAllStringSubmatchIndex(text, -1) {
		start := match[2]
		before := text[max(0, start-len(`readdirent: "`)):start]
		if start < done || endsInMethod.MatchString(before) {
			continue
		}
		rest := text[start:min(len(text), start+longestPath)]
		if length, instead := p.localFolder(rest, endsInOperation.MatchString(before)); length > 0 {
			out.WriteString(text[done:start] + instead)
			done = start + length
		}
	}
	out.WriteString(text[done:])
	return out.String()
}

// localFolder measures the local folder that text starts with, if any, and says what to put in its place.
func (p *Policy) localFolder(text string, isFile bool) (length int, instead string) {
	if own := p.deployment.Abs(".") + string(filepath.Separator); strings.HasPrefix(text, own) {
		return len(own), ""
	}
	existing, depth := existingFolders(text)
	end := len(text)
	if i := strings.IndexAny(text[max(existing, len("C:")):], " \t\r\n\"'`:;,)]}>"); i >= 0 {
		end = max(existing, len("C:")) + i
	}
	if text[0] == '/' && depth < 2 && !isFile && (depth == 0 || !exists(text[:end])) {
		return 0, ""
	}
	return strings.LastIndexAny(strings.TrimRight(text[:end], separators), separators) + 1, "…/"
}

// existingFolders follows text through the folders that exist, whose names may hold spaces.
func existingFolders(text string) (length, depth int) {
	const longestName = 255
	if strings.HasPrefix(text, `\\`) {
		return 0, 0 // looking would contact whichever host the text names
	}
	for length = 1; ; depth++ {
		i := strings.IndexAny(text[length:min(len(text), length+longestName+1)], separators)
		if i < 0 || !exists(text[:length+i]) {
			return length, depth
		}
		length += i + 1
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// hidePathsIn covers the messages of an entry that are not among its values.
func (p *Policy) hidePathsIn(e *journal.Entry) {
	// Secrets go first: one that is a path would not be recognised once it is cut.
	hide := func(text string) string { return p.HidePaths(p.Scrub(text)) }
	if e.Reason != "" {
		e.Reason = hide(e.Reason)
	}
	e.Failures = slices.Clone(e.Failures)
	for i := range e.Failures {
		e.Failures[i].Message = hide(e.Failures[i].Message)
	}
	if e.Opening != nil {
		e.Opening.Warnings = mapped(e.Opening.Warnings, hide)
	}
}
