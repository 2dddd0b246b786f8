order: 60
description: The annotations of HAProxy Technologies' controller, under haproxy.org/.
needs: [base, ssl, ingress]
