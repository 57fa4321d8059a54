import { Monitor, Moon, Sun } from "lucide-react";
import { useLayoutEffect } from "react";
import { Menu, MenuItem, MenuTrigger, Popover } from "react-aria-components";
import { create } from "zustand";
import { persist } from "zustand/middleware";
import { IconButton } from "../ui/controls.tsx";

const themes = [
  { label: "System", scheme: "light dark", Icon: Monitor },
  { label: "Light", scheme: "light", Icon: Sun },
  { label: "Dark", scheme: "dark", Icon: Moon },
];

// In local storage, which can be read before the first paint.
const useTheme = create(persist(() => ({ scheme: "light dark" }), { name: "fairlead-theme" }));

export function ThemeMenu() {
  const { scheme } = useTheme();
  useLayoutEffect(() => {
    document.documentElement.style.colorScheme = scheme;
  }, [scheme]);
  return (
    <MenuTrigger>
      <IconButton label="Theme" icon={themes.find((theme) => theme.scheme === scheme)?.Icon ?? Monitor} />
      <Popover placement="bottom end">
        <Menu selectionMode="single" selectedKeys={[scheme]}>
          {themes.map(({ label, scheme, Icon }) => (
            <MenuItem
              key={scheme}
              id={scheme}
              textValue={label}
              onAction={() => useTheme.setState({ scheme })}
            >
              <Icon /> {label}
            </MenuItem>
          ))}
        </Menu>
      </Popover>
    </MenuTrigger>
  );
}
