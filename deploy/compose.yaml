# A hybrid fleet: hub and laptop hold `shared`; hub and customer hold `acme`. docs/install.md has the commands that pair them.
name: mnemo

x-node: &node
  build: {context: .., dockerfile: deploy/Dockerfile}
  restart: unless-stopped

services:
  hub:
    <<: *node
    hostname: hub
    ports: ["127.0.0.1:50001:50001"]
    volumes: ["hub:/data"]
  laptop:
    <<: *node
    hostname: laptop
    volumes: ["laptop:/data"]
  customer:
    <<: *node
    hostname: customer
    volumes: ["customer:/data"]

volumes:
  hub:
  laptop:
  customer:
