//! Confinement, process trees and the allow-list proxy.
