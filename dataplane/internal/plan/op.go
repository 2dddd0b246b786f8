package plan

import (
	"fmt"

	"github.com/platen-ingress/platen/bundle"
)

// Kind is the kind of a runtime operation.
type Kind int

// The kinds, in the order in which they run. Whatever is new is ready before a
// map leads to it, and whatever is old goes only when none does. Certificates
// come first because they are the likeliest to be refused, and a refusal then
// leaves nothing to undo.
const (
	SetCert Kind = iota
	SetCA
	LoadCert // unless the worker has it
	LoadCA   // likewise
	AddBackend
	AddServer
	PublishBackend
	SetAddress
	SetWeight
	SetMaxconn
	SetState
	AddCrtListEntry
	AddMapEntry
	SetMapEntry
	ReplaceMap
	DelMapEntry
	DelCrtListEntry
	DelServer
	DelBackend
	DelCert
	DelCA
)

var kindNames = [...]string{
	SetCert: "cert_set", SetCA: "ca_set", LoadCert: "cert_load", LoadCA: "ca_load",
	AddBackend: "backend_add", AddServer: "server_add", PublishBackend: "backend_publish",
	SetAddress: "server_address", SetWeight: "server_weight", SetMaxconn: "server_maxconn", SetState: "server_state",
	AddCrtListEntry: "crt_list_add", AddMapEntry: "map_add", SetMapEntry: "map_set", ReplaceMap: "map_replace",
	DelMapEntry: "map_del", DelCrtListEntry: "crt_list_del", DelServer: "server_del", DelBackend: "backend_del",
	DelCert: "cert_del", DelCA: "ca_del",
}

// String returns the name under which the kind is counted.
func (k Kind) String() string { return kindNames[k] }

// An Op is one change to a running worker. Which fields count depends on Kind.
type Op struct {
	Kind Kind

	Backend string
	// Arguments follow the name in `add backend`. For DelBackend they are what
	// would have added it, or nil if nothing could have.
	Arguments []string
	// Server is as it should be, or for DelServer as it was.
	Server Server
	// Implied are the settings that a server of the file has without a word,
	// but that `add server` must be given.
	Implied []Keyword
	// DynamicCookies marks a backend whose cookies derive from its addresses.
	DynamicCookies bool

	// File is the new content of a map, a certificate or a list.
	File bundle.File
	// Name is how the worker must call a file that it is to load.
	Name string
	// IfLoaded marks a new file, which the worker has only if it is a leftover.
	IfLoaded bool
	// Key and Value are a map entry.
	Key, Value string
	Entry      CrtListEntry
}

// String describes the operation to a person, without any secret.
func (op Op) String() string {
	server := "server " + op.Backend + "/" + op.Server.Name
	entry := "an entry"
	if !op.File.Kind.Sensitive() {
		entry = fmt.Sprintf("%.80q", op.Key)
	}
	switch op.Kind {
	case AddBackend, PublishBackend:
		return "backend " + op.Backend + " added"
	case DelBackend:
		return "backend " + op.Backend + " removed"
	case AddServer:
		return server + " added at " + op.Server.Address
	case SetAddress:
		return server + " moved to " + op.Server.Address
	case SetWeight:
		return server + " given weight " + op.Server.Weight()
	case SetMaxconn:
		return server + " given maxconn " + op.Server.Maxconn()
	case SetState:
		if op.Server.Has("disabled") {
			return server + " disabled"
		}
		return server + " enabled"
	case DelServer:
		return server + " removed"
	case AddMapEntry:
		return "map " + op.File.Path + ": " + entry + " added"
	case SetMapEntry:
		return "map " + op.File.Path + ": " + entry + " changed"
	case DelMapEntry:
		return "map " + op.File.Path + ": " + entry + " removed"
	case ReplaceMap:
		return "map " + op.File.Path + " replaced as a whole"
	case AddCrtListEntry:
		return "crt-list " + op.File.Path + ": " + op.Entry.Cert + " added"
	case DelCrtListEntry:
		return "crt-list " + op.File.Path + ": " + op.Entry.Cert + " removed"
	case LoadCert, LoadCA:
		return describeFile(nil, &op.File)
	case DelCert, DelCA:
		return describeFile(&op.File, nil)
	default:
		return describeFile(&op.File, &op.File)
	}
}
