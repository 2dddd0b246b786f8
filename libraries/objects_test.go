package libraries_test

import (
	"encoding/base64"
	"maps"
	"net"
	"net/netip"
	"time"
)

// An object is a manifest, or a part of one.
type object = map[string]any

// notes are annotations.
type notes map[string]string

const (
	nginxPrefix   = "nginx.ingress.kubernetes.io/"
	techPrefix    = "haproxy.org/"
	ingressPrefix = "haproxy-ingress.github.io/"
)

func prefixed(prefix string, pairs []string) notes {
	n := notes{}
	for i := 0; i < len(pairs); i += 2 {
		n[prefix+pairs[i]] = pairs[i+1]
	}
	return n
}

// These take names and values in turn.
func nginx(pairs ...string) notes          { return prefixed(nginxPrefix, pairs) }
func haproxytech(pairs ...string) notes    { return prefixed(techPrefix, pairs) }
func haproxyIngress(pairs ...string) notes { return prefixed(ingressPrefix, pairs) }

func (n notes) and(other notes) notes {
	all := maps.Clone(n)
	maps.Copy(all, other)
	return all
}

func manifest(apiVersion, kind, namespace, name string, rest object) object {
	o := object{"apiVersion": apiVersion, "kind": kind, "metadata": object{"namespace": namespace, "name": name}}
	maps.Copy(o, rest)
	return o
}

func metadata(o object) object { return o["metadata"].(object) }
func spec(o object) object     { return o["spec"].(object) }

func backend(service string) object {
	return object{"service": object{"name": service, "port": object{"number": 80}}}
}

func pathOfType(pathType string) func(path, service string) object {
	return func(path, service string) object {
		return object{"path": path, "pathType": pathType, "backend": backend(service)}
	}
}

var prefix, exact, specific = pathOfType("Prefix"), pathOfType("Exact"), pathOfType("ImplementationSpecific")

func rule(host string, paths ...object) object {
	r := object{"http": object{"paths": paths}}
	if host != "" {
		r["host"] = host
	}
	return r
}

// ingressObject makes an Ingress. The lower its age, the older it is.
func ingressObject(namespace, name string, age int, annotations notes, rules ...object) object {
	o := manifest("networking.k8s.io/v1", "Ingress", namespace, name, object{"spec": object{"rules": rules}})
	metadata(o)["creationTimestamp"] = time.Unix(1e9+int64(age), 0).UTC().Format(time.RFC3339)
	if annotations != nil {
		metadata(o)["annotations"] = annotations
	}
	return o
}

func withTLS(ingress object, secret string, hosts ...string) object {
	entries, _ := spec(ingress)["tls"].([]object)
	spec(ingress)["tls"] = append(entries, object{"secretName": secret, "hosts": hosts})
	return ingress
}

func serviceObject(namespace, name string) object {
	return manifest("v1", "Service", namespace, name, object{"spec": object{"ports": []object{{"name": "http", "port": 80}}}})
}

func externalNameObject(namespace, name, target string) object {
	return manifest("v1", "Service", namespace, name, object{"spec": object{"type": "ExternalName", "externalName": target}})
}

// sliceObject makes an EndpointSlice with one endpoint. conditions may be nil.
func sliceObject(namespace, name, service string, address netip.AddrPort, conditions object) object {
	endpoint := object{"addresses": []string{address.Addr().String()}}
	if conditions != nil {
		endpoint["conditions"] = conditions
	}
	o := manifest("discovery.k8s.io/v1", "EndpointSlice", namespace, name, object{
		"addressType": map[bool]string{true: "IPv4", false: "IPv6"}[address.Addr().Is4()],
		"ports":       []object{{"name": "http", "port": address.Port()}},
		"endpoints":   []object{endpoint},
	})
	metadata(o)["labels"] = object{"kubernetes.io/service-name": service}
	return o
}

// secretObject takes keys and values in turn.
func secretObject(namespace, name string, pairs ...string) object {
	data := object{}
	for key, value := range prefixed("", pairs) {
		data[key] = base64.StdEncoding.EncodeToString([]byte(value))
	}
	return manifest("v1", "Secret", namespace, name, object{"data": data})
}

func addressOf(a net.Addr) netip.AddrPort { return netip.MustParseAddrPort(a.String()) }
