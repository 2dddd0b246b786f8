gateway-routes:
  description: A Gateway gets a Service and a port. Its route becomes map entries and a backend, and keeps another controller's status.
  requires: [gateways, httproutes]
  extraContext:
    publicService: {create: true, namespace: platen, name: public, selector: {app: haproxy}}
    gatewayService: {podPorts: {first: 20000, last: 20000}}
  fixtures:
    gateways:
      - metadata: {namespace: shop, name: edge}
        spec:
          gatewayClassName: platen
          listeners:
            - {name: http, protocol: HTTP, port: 80}
            - {name: dns, protocol: UDP, port: 53}
    httproutes:
      - metadata: {namespace: shop, name: web}
        spec:
          parentRefs: [{name: edge}, {name: theirs}]
          hostnames: [shop.example.com]
          rules:
            - matches: [{path: {type: PathPrefix, value: /cart}}]
              backendRefs: [{name: web, port: 80}]
            - matches: [{headers: [{name: X-Beta, value: "yes"}]}]
              backendRefs: [{name: web, namespace: other, port: 80}]
        status:
          parents:
            - {parentRef: {name: theirs}, controllerName: example.com/other, conditions: []}
    services:
      - metadata: {namespace: shop, name: web}
        spec: {ports: [{name: http, port: 80, targetPort: 8080}]}
  assertions:
    - type: haproxy_valid
    - {type: contains, pattern: 'bind \S*:20000 .*name @shop/edge:80'}
    - {type: contains, target: 'k8s:gateway-services', pattern: '"port":80,"protocol":"TCP","targetPort":20000'}
    - {type: contains, target: 'map:path-prefix.map', pattern: '(?m)^@shop/edge:80\|shop\.example\.com/cart/ BACKEND:shop_web_80\|'}
    - {type: contains, target: 'map:gateway.map', pattern: 'header:x-beta:yes>BACKEND:gateway-invalid\|'}
    - {type: contains, target: 'status:shop/web:deployed', pattern: 'example\.com/other.*"reason":"Accepted".*"reason":"RefNotPermitted"'}
    - {type: contains, target: 'status:shop/edge:deployed', pattern: 'AddressNotAssigned.*"attachedRoutes":1.*UnsupportedProtocol'}
