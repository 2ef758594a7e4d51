package strictyaml

import (
	"github.com/goccy/go-yaml/token"
)

// The parser keeps the whole path of every value, copies a mapping once for each
// of its keys, and moves the rest of the file for each empty value. So its cost
// is bounded beforehand, from the tokens.
const (
	maxTokens    = 4 * maxNodes
	maxPathBytes = 256 << 20
	maxMarkers   = 1000 // --- and ...
	maxKeys      = 2000
	maxEmpty     = 2000
)

// A level is a list or mapping that is still open.
type level struct {
	flow, mapping bool
	column        int
	// path is the length of the level's own path, and name that of its current entry.
	path, name int
	keys       int
	// line is where the current entry starts, and filled whether it has a value yet.
	line   int
	filled bool
}

// A shape follows how the parser would nest the tokens, without building anything.
type shape struct {
	open                  []level
	paths, empty, markers int
	// properties counts the anchors and tags that wait for their value.
	properties int
	// dangling is set by an anchor on a line of its own, which takes whatever follows, however indented.
	dangling bool
}

// checkShape refuses tokens that would cost the parser too much.
func checkShape(file string, all token.Tokens, sealed bool) error {
	tokens := make(token.Tokens, 0, len(all))
	directive := 0
	for _, t := range all {
		if t.Type == token.DirectiveType {
			directive = t.Position.Line
		}
		if t.Type != token.CommentType && t.Position.Line != directive {
			tokens = append(tokens, t)
		}
	}
	s := shape{open: []level{{flow: true, filled: true}}}
	for i := 0; i < len(tokens); {
		t := tokens[i]
		at := Position{file, t.Position.Line}
		if t.Type == token.TagType && t.Value != "!!str" {
			return unsupportedTag(at, t.Value)
		}
		i += s.take(tokens[i:])
		top := s.top()
		s.paths += top.path + top.name
		switch {
		case len(s.open)+s.properties > maxDepth+2:
			return tooDeep(at)
		case i > maxTokens:
			return tooManyValues(at)
		case s.paths > maxPathBytes:
			return at.Errorf("the keys, repeated for each value under them, pass the limit of %d MiB; shorten them", maxPathBytes>>20)
		case s.markers > maxMarkers:
			return at.Errorf("more than the limit of %d document markers; keep one YAML document in a file", maxMarkers)
		case !sealed && top.keys > maxKeys:
			return at.Errorf("more than the limit of %d keys in one mapping; split it", maxKeys)
		case !sealed && s.empty > maxEmpty:
			return at.Errorf("more than the limit of %d empty values; remove them, or write null", maxEmpty)
		}
	}
	return nil
}

func (s *shape) top() *level { return &s.open[len(s.open)-1] }

// take follows the next tokens, and returns how many it used.
func (s *shape) take(tokens token.Tokens) int {
	t := tokens[0]
	if name, n := keyAt(tokens); n > 0 {
		s.entry(t.Position, true, len(name))
		return n
	}
	switch t.Type {
	case token.SequenceEntryType:
		s.entry(t.Position, false, len("[0]"))
	case token.AnchorType, token.TagType:
		s.properties++
		s.dangling = t.Position.Line != s.top().line
		if t.Type == token.AnchorType {
			return 2
		}
		return 1
	case token.SequenceStartType, token.MappingStartType:
		s.push(level{flow: true, mapping: t.Type == token.MappingStartType, filled: true})
	case token.CollectEntryType, token.SequenceEndType, token.MappingEndType:
		for !s.top().flow {
			s.pop()
		}
		if t.Type != token.CollectEntryType && len(s.open) > 1 {
			s.pop()
		} else {
			s.endEntry()
		}
	case token.DocumentHeaderType, token.DocumentEndType:
		s.open, s.markers = s.open[:1], s.markers+1
	default:
		// In {a, b}, each is a key with an empty value.
		top := s.top()
		top.filled = !top.flow || !top.mapping || top.name > 0
	}
	s.properties, s.dangling = 0, false
	return 1
}

// keyAt returns the key with which the tokens start and how many tokens it takes, or 0.
func keyAt(tokens token.Tokens) (name string, n int) {
	const longest = 8 // ? &anchor !!str key : and the like
	explicit := tokens[0].Type == token.MappingKeyType
	for i := 0; i < min(len(tokens), longest) && (explicit || tokens[i].Position.Line == tokens[0].Position.Line); i++ {
		switch tokens[i].Type {
		case token.AnchorType:
			i++
		case token.MappingKeyType, token.TagType, token.AliasType, token.LiteralType, token.FoldedType:
		case token.SequenceEntryType, token.SequenceStartType, token.MappingStartType,
			token.CollectEntryType, token.SequenceEndType, token.MappingEndType, token.MappingValueType:
			return "", 0
		default:
			if i+1 < len(tokens) && tokens[i+1].Type == token.MappingValueType {
				return tokens[i].Value, i + 2
			} else if explicit {
				return tokens[i].Value, i + 1
			}
			return "", 0
		}
	}
	return "", 0
}

// entry starts a key of a mapping, or an element of a block list.
func (s *shape) entry(at *token.Position, mapping bool, name int) {
	for top := s.top(); !top.flow && !s.dangling; top = s.top() {
		// A list may stand at the column of its key.
		if top.column < at.Column || top.column == at.Column && (top.mapping == mapping || !top.filled) {
			break
		}
		s.pop()
	}
	top := s.top()
	if top.mapping == mapping && (top.flow && mapping && top.name == 0 || !top.flow && top.column == at.Column && !s.dangling) {
		s.endEntry()
	} else {
		s.push(level{mapping: mapping, column: at.Column})
	}
	top = s.top()
	top.name, top.line, top.filled = name+len("."), at.Line, false
	if mapping {
		top.keys++
	}
	s.properties, s.dangling = 0, false
}

func (s *shape) endEntry() {
	top := s.top()
	if !top.filled {
		s.empty++
	}
	top.name, top.filled = 0, true
}

func (s *shape) push(l level) {
	top := s.top()
	top.filled, l.path = true, top.path+top.name
	s.open = append(s.open, l)
}

func (s *shape) pop() {
	s.endEntry()
	s.open = s.open[:len(s.open)-1]
}

func tooDeep(at Position) error {
	return at.Errorf("too deeply nested, past the limit of %d levels; flatten it, and check that no alias is inside its own anchor", maxDepth)
}

func tooManyValues(at Position) error {
	return at.Errorf("more than the limit of %d keys and values, with aliases expanded; split the file", maxNodes)
}

func unsupportedTag(at Position, tag string) error {
	return at.Errorf("the tag %s is not supported; put quotes around text that starts with !", tag)
}
